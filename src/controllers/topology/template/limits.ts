/** Far above real use. They bound one rendering, so that a mistake is refused quickly. */
export const templateLimits = {
  sourceCharacters: 256 * 1024,
  /** Of blocks and parentheses, of values, and of templates that call templates. */
  nesting: 100,
  /** One step is an action, a turn of a loop, or an item or 16 characters that a function takes or makes. */
  steps: 2_000_000,
  /** Also the most that one string may hold. */
  outputCharacters: 1024 * 1024,
} as const;

/** Why a template cannot go on. Whoever knows the place in the source adds `offset`. */
export class Fault extends Error {
  offset: number | undefined;

  constructor(message: string, offset?: number) {
    super(message);
    this.offset = offset;
  }
}

export class Budget {
  #left: number = templateLimits.steps;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new Fault(`the template takes more than ${templateLimits.steps} steps`);
  }
}

export function checkLength(characters: number): void {
  const most = templateLimits.outputCharacters;
  if (characters > most) throw new Fault(`the text would be longer than ${most} characters`);
}

export function checkDepth(depth: number, what: string, offset?: number): void {
  if (depth > templateLimits.nesting) throw new Fault(`${what} more than ${templateLimits.nesting} deep`, offset);
}
