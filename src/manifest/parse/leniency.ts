/**
 * kubectl reads some text that the YAML specification forbids: quoted text or a [list] continued without
 * enough indent, a comment that touches a closing quote, `\'`, and JSON objects one after another.
 * These functions rewrite such text into valid YAML without moving anything to another line.
 */

const lineStart = /( *(?:- +)*)((?:"[^"\n]*"|'[^'\n]*'|[^\s"'[{#][^\n]*?) *:(?: +|(?=\n)))?(?:[&!]\S* +)*/y;

export function toStrictYaml(text: string): string {
  const parts: string[] = [];
  // Lines indented beyond this continue a block or unquoted scalar, and are not syntax.
  let scalarParent = Number.POSITIVE_INFINITY;
  let parent = 0;
  for (let at = 0; at < text.length; ) {
    let end = endOfLine(text, at);
    const indent = text.slice(at, end).search(/\S/);
    if (indent < 0 || indent > scalarParent) {
      parts.push(text.slice(at, end));
      at = end;
      continue;
    }

    lineStart.lastIndex = at;
    const [head = "", lead = "", key] = lineStart.exec(text) ?? [];
    if (key) parent = lead.length;
    else if (lead.includes("-")) parent = lead.lastIndexOf("-");
    const valueStart = at + head.length;
    const first = text[valueStart] ?? "\n";
    scalarParent = /["'[{#&!\n]/.test(first) || text.startsWith("---", at) ? Number.POSITIVE_INFINITY : parent;

    if (/["'[{]/.test(first)) {
      const flow = scanFlow(text, valueStart);
      end = endOfLine(text, flow.end);
      const value = flow.text.replace(/\n(?!---)/g, `\n${" ".repeat(Math.min(parent, 400) + 1)}`);
      parts.push(head, value, text.slice(flow.end, end).replace(/^#/, " #"));
    } else {
      parts.push(text.slice(at, end));
    }
    at = end;
  }
  return parts.join("");
}

/** Splits `{…} {…}` into its objects. Undefined if the text is anything else. */
export function splitJsonStream(text: string): { text: string; line: number }[] | undefined {
  const objects: { text: string; line: number }[] = [];
  let line = 1;
  for (let at = 0; at < text.length; ) {
    const isObject = text[at] === "{";
    if (!isObject && /\S/.test(text[at] as string)) return undefined;
    const piece = text.slice(at, isObject ? scanFlow(text, at).end : at + 1);
    if (isObject) objects.push({ text: piece, line });
    line += piece.split("\n").length - 1;
    at += piece.length;
  }
  return objects.length > 1 ? objects : undefined;
}

function endOfLine(text: string, from: number): number {
  return text.indexOf("\n", from) + 1 || text.length;
}

/** Reads one quoted scalar or bracketed collection, to its end or the end of the text. */
function scanFlow(text: string, start: number): { text: string; end: number } {
  const parts: string[] = [];
  let copied = start;
  let depth = 0;
  let quote = "";
  let previous = "[";
  let at = start;
  do {
    const char = text[at] as string;
    if (quote === '"' && char === "\\") {
      if (text[at + 1] === "'") {
        parts.push(text.slice(copied, at));
        copied = at + 1;
      }
      at++;
    } else if (quote) {
      if (char === "'" && quote === "'" && text[at + 1] === "'") at++;
      else if (char === quote) quote = "";
    } else if (char === "#" && /\s/.test(text[at - 1] as string)) {
      at = endOfLine(text, at) - 1;
    } else if (/\S/.test(char)) {
      if (/["']/.test(char) && /[[{,:]/.test(previous)) quote = char;
      else if (/[[{]/.test(char)) depth++;
      else if (/[\]}]/.test(char)) depth--;
      previous = char;
    }
    at++;
  } while (at < text.length && (quote || depth > 0));
  return { text: parts.join("") + text.slice(copied, at), end: Math.min(at, text.length) };
}
