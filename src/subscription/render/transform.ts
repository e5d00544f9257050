import { imageSetLabels } from "../../api/image-set-keys.ts";
import { annotations, labels } from "../../api/keys.ts";
import { type KubeObject, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { compileSelector, type Matcher } from "../../api/selector.ts";
import { withProjectAsNamespace } from "../../apply/rules/project.ts";
import { faultOf } from "../../manifest/load.ts";
import type { Loaded, Manifest, Remark } from "../../manifest/manifest.ts";
import { isImageSet } from "../image-sets/release.ts";
import {
  applyOverrides,
  badOverride,
  clusterOverridesOf,
  type Override,
  type PackageOverrides,
  packageOverridesOf,
} from "./overrides.ts";
import type { RenderSpec } from "./render-spec.ts";

/** What one file or build gave, with the `packageOverrides` entries that were found to mean something in it. */
export interface Transformed extends Loaded {
  /** For a chart, its own name comes first. */
  readonly packages?: readonly string[];
}

/** A Subscription's filter, overrides and labels. The constructor throws a Problem if any of them is malformed. */
export class Transform {
  readonly subscription: RenderSpec["subscription"];
  readonly packages: readonly PackageOverrides[];
  readonly clusterOverrides: readonly Override[];
  readonly matchesLabels: Matcher;
  readonly #labels: Record<string, string>;

  constructor({ subscription, cluster }: RenderSpec) {
    const spec = subscription?.spec ?? { channel: "" };
    this.subscription = subscription;
    this.packages = packageOverridesOf(spec);
    this.clusterOverrides = clusterOverridesOf(spec, cluster);
    this.matchesLabels = compileSelector(spec.packageFilter?.labelSelector ?? {}, "spec.packageFilter.labelSelector");
    this.#labels = subscription ? inheritedLabels(subscription) : {};
  }

  /** For the objects of a file or a kustomization. */
  apply(loaded: Loaded): Transformed {
    const result = this.#change(loaded, this.packages, this.clusterOverrides, (object) => this.#passesFilter(object));
    return { ...result, packages: namedIn(loaded, this.packages) };
  }

  /** The filter chooses among charts and not within them, and overrides under `spec` have already become values. */
  applyToChart(loaded: Loaded, chart: string): Transformed {
    const packages = this.packages.filter(({ name }) => name !== chart);
    const overrides = this.clusterOverrides.filter(({ path }) => path[0] !== "spec");
    return {
      ...this.#change(loaded, packages, overrides, () => true),
      packages: [chart, ...namedIn(loaded, packages)],
    };
  }

  #change(
    loaded: Loaded,
    packages: readonly PackageOverrides[],
    clusterOverrides: readonly Override[],
    isWanted: (object: KubeObject) => boolean,
  ): Loaded {
    const manifests: Manifest[] = [];
    const errors: Remark[] = [...loaded.errors];
    const warnings: Remark[] = [...loaded.warnings];
    for (const { object, origin } of loaded.manifests) {
      if (!isWanted(object)) continue;
      if (!object.metadata.name) {
        if (this.subscription)
          warnings.push({ origin, message: "metadata.name is missing, so the Subscription's name is used" });
        else errors.push({ origin, message: "metadata.name is missing; add it" });
      }
      try {
        const own = packages.flatMap(({ name, overrides }) => (name === object.metadata.name ? overrides : []));
        const changed = override(this.#inherit(override(object, own)), clusterOverrides);
        manifests.push({ object: withProjectAsNamespace(changed), origin });
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        errors.push({ origin, message: error.message });
      }
    }
    return { ...loaded, manifests, errors, warnings };
  }

  #passesFilter({ metadata }: KubeObject): boolean {
    const { packageFilter, name } = this.subscription?.spec ?? {};
    if (!packageFilter) return true;
    return (
      (!name || name === metadata.name) &&
      this.matchesLabels(metadata.labels ?? {}) &&
      Object.entries(packageFilter.annotations ?? {}).every(([key, value]) => metadata.annotations?.[key] === value)
    );
  }

  #inherit(object: KubeObject): KubeObject {
    const { subscription } = this;
    if (!subscription) return object;
    // On a ClusterImageSet these two decide what the console offers, which a Subscription's own labels do not mean.
    const { [imageSetLabels.channel]: _channel, [imageSetLabels.visible]: _visible, ...forImageSets } = this.#labels;
    const inherited = isImageSet(refOf(object)) ? forImageSets : this.#labels;
    const partOf = object.metadata.labels?.[labels.partOf] ?? (this.#labels[labels.app] as string);
    const metadata = {
      ...object.metadata,
      name: object.metadata.name || subscription.name,
      labels: { ...inherited, ...object.metadata.labels, [labels.partOf]: partOf },
    };
    const option = subscription.annotations[annotations.reconcileOption];
    if (option) metadata.annotations = { [annotations.reconcileOption]: option, ...metadata.annotations };
    return { ...object, metadata };
  }
}

function override(object: KubeObject, overrides: readonly Override[]): KubeObject {
  return overrides.reduce((before, each) => {
    const after = applyOverrides(before, [each]);
    const fault = faultOf(after) ?? (after.metadata?.name ? undefined : "metadata.name must stay set");
    if (fault) throw badOverride(each.field, `after this override, ${fault}`);
    return after;
  }, object);
}

function namedIn({ manifests }: Loaded, packages: readonly PackageOverrides[]): string[] {
  return packages.flatMap(({ name }) => (manifests.some(({ object }) => object.metadata.name === name) ? [name] : []));
}

/** These say something of the Subscription itself. With an apply set's, `kubectl apply --prune` would delete our objects. */
const isPersonal = (key: string): boolean =>
  key === labels.pause || /^(fleetsync|applyset\.kubernetes)\.io\//.test(key);

function inheritedLabels(subscription: NonNullable<RenderSpec["subscription"]>): Record<string, string> {
  const app = subscription.labels[labels.app] || subscription.name.slice(0, 63).replace(/[.-]+$/, "");
  return { ...labelsPassedOn(subscription.labels), [labels.app]: app };
}

export function labelsPassedOn(own: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(own).filter(([key]) => !isPersonal(key)));
}
