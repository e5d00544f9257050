import { fullName, parseFullName } from "../object.ts";
import type { PlacementDecision } from "./placement-decision.ts";

/** Finds decisions by the full name of the Placement or PlacementRule that their label names. */
export class DecisionIndex {
  readonly #cache: { items(): PlacementDecision[] };
  readonly #label: string;

  constructor(cache: { items(): PlacementDecision[] }, label: string) {
    this.#cache = cache;
    this.#label = label;
  }

  of(owner: string): PlacementDecision[] {
    const { namespace, name } = parseFullName(owner);
    return this.#cache
      .items()
      .filter(({ metadata }) => metadata.namespace === namespace && metadata.labels?.[this.#label] === name);
  }

  ownersOf(...decisions: Array<PlacementDecision | undefined>): string[] {
    return decisions.flatMap((decision) => {
      const name = decision?.metadata.labels?.[this.#label];
      return name ? [fullName({ namespace: decision.metadata.namespace, name })] : [];
    });
  }
}
