/** `*` alone, or a test of one character. */
type Step = "*" | ((character: string) => boolean);

function stepsOf(glob: string): Step[] {
  return Array.from(glob.matchAll(/\[([!^]?)([^\]]+)\]|\\(.)|./gsu), ([whole, negated, members, escaped]): Step => {
    if (whole === "*") return "*";
    if (whole === "?") return () => true;
    if (members === undefined) return (character) => character === (escaped ?? whole);
    const ranges = Array.from(members.matchAll(/(.)(?:-(.))?/gsu), ([, low = "", high = low]) => ({ low, high }));
    return (character) => ranges.some(({ low, high }) => low <= character && character <= high) !== Boolean(negated);
  });
}

/** How many characters each matching prefix has, shortest first. It never backtracks. */
function prefixLengths(steps: readonly Step[], characters: readonly string[]): number[] {
  let ends = [0];
  for (const step of steps) {
    const [first] = ends;
    if (first === undefined) break;
    ends =
      step === "*"
        ? Array.from({ length: characters.length - first + 1 }, (_, index) => first + index)
        : ends.filter((end) => end < characters.length && step(characters[end] as string)).map((end) => end + 1);
  }
  return ends;
}

/** The shell's `#`, `##`, `%` and `%%`. */
export function trimByGlob(text: string, operator: string, glob: string): string {
  const fromStart = operator.startsWith("#");
  const characters = [...text];
  const steps = stepsOf(glob);
  const lengths = fromStart
    ? prefixLengths(steps, characters)
    : prefixLengths(steps.reverse(), characters.toReversed());
  const length = lengths.at(operator.length === 1 ? 0 : -1) ?? 0;
  return (fromStart ? characters.slice(length) : characters.slice(0, characters.length - length)).join("");
}
