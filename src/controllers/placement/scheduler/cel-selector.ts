import { cached } from "../../../api/collections.ts";
import { type ClusterTest, misconfigured } from "../../../api/placement/predicates.ts";
import { messageOf } from "../../../api/problem.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { CelBudget } from "../../../cel/cost.ts";
import { CelCompiler } from "../../../cel/expression.ts";
import { callOf, descendantsOf } from "../../../cel/syntax.ts";
import { entriesOf, toCel } from "../../../cel/values.ts";
import type { ScoringContext } from "./prioritizers.ts";

export type FindScores = ScoringContext["findScores"];

/** For all of a placement's expressions on one cluster. It is low, since it is spent once for each cluster. */
const costPerCluster = 50_000;
/** For all of a placement's expressions, since no cost limit covers parsing them. */
const mostCharacters = 32_768;

const compiler = new CelCompiler({
  variables: ["managedCluster"],
  functions: {
    "map.scores(string): list<dyn>": (findScores: FindScores, cluster: unknown, resource: string) => {
      const name = entriesOf(entriesOf(cluster)?.get("metadata"))?.get("name");
      const found = findScores(String(name), resource);
      if (!found) throw new Error("the cluster has no such AddOnPlacementScore");
      return toCel(found.status?.scores ?? []);
    },
  },
});

/** The `celSelector`s of one placement. */
export class CelSelectors {
  isUsed = false;
  readsScores = false;
  #characters = 0;
  readonly #findScores: FindScores;
  readonly #inputs = new WeakMap<ManagedCluster, { variables: Map<string, unknown>; budget: CelBudget }>();

  constructor(findScores: FindScores) {
    this.#findScores = findScores;
  }

  /**
   * Throws a Problem for a malformed expression, and the test throws one at the cost limit. As in OCM, any other error
   * in an expression, such as a label that is absent, means that the cluster does not match.
   */
  compile = (sources: readonly string[], field: string): ClusterTest => {
    const expressions = sources.map((source, index) => {
      this.#characters += source.length;
      if (this.#characters > mostCharacters)
        throw misconfigured(
          `${field}[${index}]`,
          `the expressions together have more than ${mostCharacters} characters`,
        );
      try {
        return compiler.compile(source, "bool");
      } catch (error) {
        throw misconfigured(`${field}[${index}]`, messageOf(error));
      }
    });
    this.isUsed = true;
    this.readsScores ||= expressions.some(({ ast }) =>
      descendantsOf(ast).some((node) => callOf(node)?.name === "scores"),
    );
    const results = new WeakMap<ManagedCluster, boolean>();
    const matches: ClusterTest = (cluster) => {
      const { variables, budget } = cached(this.#inputs, cluster, () => ({
        variables: new Map([["managedCluster", toCel(cluster)]]),
        budget: new CelBudget(costPerCluster),
      }));
      return expressions.every((expression, index) => {
        try {
          return expression.evaluate(variables, { budget, data: this.#findScores });
        } catch (error) {
          if (!budget.isExceeded) return false;
          throw misconfigured(`${field}[${index}]`, `${messageOf(error)} on cluster ${cluster.metadata.name}`);
        }
      });
    };
    return (cluster) => cached(results, cluster, matches);
  };
}
