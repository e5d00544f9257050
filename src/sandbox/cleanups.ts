/** What must be undone, last first, whether starting succeeded or broke off. */
export class Cleanups {
  readonly #steps: (() => Promise<void>)[] = [];

  add(...steps: (() => Promise<void>)[]): void {
    this.#steps.push(...steps);
  }

  readonly run = async (): Promise<void> => {
    for (const step of this.#steps.splice(0).reverse()) await step();
  };
}
