/** Compiling a pattern cannot be interrupted, and a short one can take seconds. So its cost is estimated first. */

export const longestRegexp = 4096;

/** In the units of `CelBudget`. */
const costs = { pattern: 200, instruction: 10, unicodeClass: 2000, foldedCharacter: 1 / 3 };
/** No character after this one has another case. */
const lastFolded = 0x1e943;

/** Quoted text, an escape, a class, a group's start or flags, a counted repetition, or one character. */
const tokens =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{\w*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?|\(\?[\w-]*[:)]|\{(\d+)(?:,(\d*))?\}|./gs;

export function regexpCost(source: string): number {
  if (source.length > longestRegexp) return source.length;
  const unicodeClasses = source.match(/\\p/gi)?.length ?? 0;
  return (
    costs.pattern +
    costs.instruction * Math.max(source.length, instructionsOf(source)) +
    costs.unicodeClass * unicodeClasses +
    costs.foldedCharacter * foldedCharactersOf(source)
  );
}

/** A counted repetition is compiled into that many copies. */
function instructionsOf(source: string): number {
  const groupStarts: number[] = [];
  let [total, last] = [0, 0];
  for (const [token, least, most] of source.matchAll(tokens)) {
    if (least !== undefined) {
      const copies = Math.max(1, Math.min(1000, Number(most || least)));
      total += last * (copies - 1);
      last *= copies;
    } else if (token === ")") last = total - (groupStarts.pop() ?? 0);
    else if (token.startsWith("(")) {
      if (!token.endsWith(")")) groupStarts.push(total++);
    } else if ("*+?".includes(token)) total++;
    else if (token !== "\\Q\\E") {
      last = token.startsWith("\\Q") ? token.length : 1;
      total += last;
    }
  }
  return total;
}

/** Under the flag `i`, each character of a range is looked at. */
function foldedCharactersOf(source: string): number {
  if (!/\(\?[a-zA-Z]*i/.test(source)) return 0;
  let total = 0;
  for (const [, hex, literal = ""] of source.matchAll(/-(?:\\x\{(\p{AHex}+)\}|\\?(\P{ASCII}))/gu))
    total += Math.min(lastFolded, hex ? Number.parseInt(hex, 16) : (literal.codePointAt(0) ?? 0));
  return total;
}
