import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../api/collections.ts";
import { type ObjectRef, refKey, refOf, splitApiVersion } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { describeRemark, type Loaded, type Manifest, type Remark } from "../../manifest/manifest.ts";

interface Facts {
  readonly dependsOnCluster?: boolean;
  readonly isPartial?: boolean;
  readonly objectsRead?: Readonly<Record<string, string>>;
}

/** What one revision gives under one RenderSpec. */
export class Rendering {
  readonly manifests: readonly Manifest[];
  readonly errors: readonly Remark[];
  readonly warnings: readonly Remark[];
  readonly skipped: readonly Remark[];
  readonly #facts: Facts;
  #byName: Map<string, Manifest[]> | undefined;

  constructor({ manifests, errors, warnings, skipped }: Omit<Loaded, "size">, facts: Facts = {}) {
    this.#facts = facts;
    this.manifests = manifests;
    this.errors = errors;
    this.warnings = warnings;
    this.skipped = skipped;
  }

  /** The objects and remarks that any of them has, each once. */
  static merge(renderings: readonly Rendering[]): Rendering {
    const distinct = <T>(items: readonly T[], keyOf: (item: T) => string): T[] => [
      ...new Map(items.map((item) => [keyOf(item), item])).values(),
    ];
    const remarks = (list: "errors" | "warnings" | "skipped"): Remark[] =>
      distinct(
        renderings.flatMap((each) => each[list]),
        describeRemark,
      );
    const manifests = distinct(
      renderings.flatMap((each) => each.manifests),
      ({ object, origin }) => `${refKey(refOf(object))} ${origin.chart?.only === "upgrade"}`,
    );
    return new Rendering({
      manifests,
      errors: remarks("errors"),
      warnings: remarks("warnings"),
      skipped: remarks("skipped"),
    });
  }

  /** It has the very same Manifests, and says the same of them. */
  isSameAs(other: Rendering): boolean {
    const rest = (each: Rendering): unknown[] => [each.errors, each.warnings, each.skipped, each.#facts];
    return (
      this.manifests.length === other.manifests.length &&
      this.manifests.every((manifest, index) => manifest === other.manifests[index]) &&
      isDeepStrictEqual(rest(this), rest(other))
    );
  }

  /** A chart asked about the cluster, so the same revision and spec may render differently later. */
  get dependsOnCluster(): boolean {
    return this.#facts.dependsOnCluster ?? false;
  }

  /** It is for no cluster in particular, and lacks what cannot be rendered without one. */
  get isPartial(): boolean {
    return this.#facts.isPartial ?? false;
  }

  /** A hash of each ConfigMap and Secret that it was made from, by `Kind/name`. The UID is hashed too, against guesses. */
  get objectsRead(): Readonly<Record<string, string>> {
    return this.#facts.objectsRead ?? {};
  }

  /** Clusters may get other objects than these. */
  get variesByCluster(): boolean {
    return this.dependsOnCluster || this.isPartial;
  }

  /** Each object once: without what a chart renders differently for an upgrade. */
  get asInstalled(): Manifest[] {
    return this.manifests.filter(({ origin }) => origin.chart?.only !== "upgrade");
  }

  get remarks(): Remark[] {
    return [...this.warnings, ...this.skipped];
  }

  /** With a problem, nothing of this rendering may be applied. */
  get problem(): Problem | undefined {
    if (this.errors.length === 0) return undefined;
    return new Problem("RenderFailed", firstFew(this.errors.map(describeRemark)));
  }

  /** The manifests of this group, kind and name. Which namespace each ends up in is for the caller to decide. */
  named({ group, kind, name }: ObjectRef): Manifest[] {
    this.#byName ??= groupBy(this.manifests, ({ object }) => object.metadata.name);
    return (this.#byName.get(name) ?? []).filter(
      ({ object }) => object.kind === kind && splitApiVersion(object.apiVersion).group === group,
    );
  }
}
