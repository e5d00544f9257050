import { toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { hasGeneratedValues } from "../../apply/rules/generated-values.ts";
import { describeRemark, type Manifest, nothingLoaded, type Remark } from "../../manifest/manifest.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { findArgoNotices } from "./argo-cd.ts";
import type { BuildContext, InputRecord } from "./builder/inputs.ts";
import { findIdleOverrides, findRepeats, findUnknownName } from "./checks.ts";
import { carryContent } from "./content.ts";
import type { RenderEnvironment } from "./environment.ts";
import type { Capabilities } from "./helm/capabilities.ts";
import { curateImageSets, type ImageSetCache } from "./image-sets.ts";
import { ManifestCounts } from "./manifest-counts.ts";
import { anyCluster, type RenderSpec } from "./render-spec.ts";
import { Rendering } from "./rendering.ts";
import { ClusterFiller, ClusterNeeded, ClusterReader } from "./settings/cluster-references.ts";
import { FilePatcher } from "./settings/file-patcher.ts";
import {
  findIdleSettings,
  findMisplacedHooks,
  renderSettingsOf,
  statedIn,
  withoutPatchFiles,
} from "./settings/render-settings.ts";
import { Transform } from "./transform.ts";
import { loadUnit, UnitCache, type UnitResult } from "./unit-cache.ts";
import { type Walk, walk } from "./walk.ts";

/** What is kept from one render to the next, for as long as the settings come out the same. */
interface Memory {
  readonly settings: string;
  readonly patcher: FilePatcher | undefined;
  readonly units: UnitCache;
}

/** The results of a revision's files and builds, put together. */
interface Gathered {
  readonly manifests: Manifest[];
  readonly errors: Remark[];
  readonly warnings: Remark[];
  readonly skipped: Remark[];
  readonly packages: Set<string>;
  readonly charts: string[];
  readonly builds: InputRecord[];
  isPartial: boolean;
}

/** Turns revisions into objects under one RenderSpec. It remembers the last one's files, so only those that changed are read. */
export class Renderer {
  readonly #spec: RenderSpec;
  readonly environment: RenderEnvironment;
  readonly #imageSets: ImageSetCache = new WeakMap();
  readonly #counts = new ManifestCounts();
  #memory: Memory | undefined;
  #last: Rendering | undefined;

  constructor(spec: RenderSpec, environment: RenderEnvironment) {
    const { cluster, kubeVersion, apiVersions = [], unreadableApis: unreadable } = spec;
    const capabilities = async (): Promise<Capabilities> => ({ kubeVersion, apiVersions, unreadable });
    this.environment = cluster ? { ...environment, capabilities } : environment;
    this.#spec = spec;
  }

  /**
   * Bad content is reported in the rendering. A bad spec, a missing path, a limit or a failed read throws a Problem.
   * An unchanged file gives the same Manifests as last time, and a revision with no change the same Rendering.
   */
  async render(tree: FileTree, signal?: AbortSignal, cluster = new ClusterReader()): Promise<Rendering> {
    if (statedIn(this.#spec, annotations.subscriptionSet)) return this.#renderSet(tree);
    try {
      const rendering = await this.#render(await this.#contextFor(tree, signal, cluster));
      if (this.#last?.isSameAs(rendering)) return this.#last;
      if (this.#last) carryContent(this.#last.manifests, rendering.manifests);
      this.#last = rendering;
      return rendering;
    } catch (error) {
      if (error instanceof ClusterNeeded) return new Rendering(nothingLoaded, { isPartial: true });
      throw error;
    }
  }

  async #renderSet(tree: FileTree): Promise<Rendering> {
    const { expandSet } = await import("./set/expand.ts");
    const loaded = new Transform(this.#spec).apply(await expandSet(this.#spec, tree));
    return new Rendering({ ...loaded, errors: [...loaded.errors, ...findRepeats(loaded.manifests)] });
  }

  async #contextFor(tree: FileTree, signal: AbortSignal | undefined, reader: ClusterReader): Promise<BuildContext> {
    const spec = this.#spec;
    const transform = new Transform(spec);
    const cluster =
      spec.cluster && statedIn(spec, annotations.substitute)?.toLowerCase() === "true" ? reader : undefined;
    const settings = await renderSettingsOf(spec, tree, new ClusterFiller(cluster), this.environment);
    return { tree, transform, environment: askingOnce(this.environment), settings, cluster, signal };
  }

  #memoryFor({ settings: { targetNamespace, patches } }: BuildContext): Memory {
    const settings = toJson([targetNamespace, patches?.digest]);
    if (this.#memory?.settings !== settings)
      this.#memory = { settings, patcher: patches && new FilePatcher(patches), units: new UnitCache() };
    return this.#memory;
  }

  async #render(context: BuildContext): Promise<Rendering> {
    const { tree, transform, settings, signal } = context;
    const { units, patcher } = this.#memoryFor(context);
    const walked = await walk(tree, settings.path);
    const results = await units.load(withoutPatchFiles(walked.units, settings.patches, walked.skipped), context);
    const gathered = gather(results, walked, this.#spec);
    const { errors, warnings, skipped, builds, charts, isPartial } = gathered;
    let manifests: readonly Manifest[] = gathered.manifests;

    if (errors.length === 0) errors.push(...findMisplacedHooks(this.#spec, settings, skipped));
    if (errors.length === 0 && patcher && findRepeats(manifests).length === 0) {
      const ofFiles = results.flatMap(({ loaded, inputs }) => (inputs ? [] : loaded.manifests));
      const used = builds.flatMap(({ usedPatches }) => [...usedPatches]);
      const patched = await patcher.patch(manifests, ofFiles, isPartial ? undefined : used, signal);
      manifests = patched.manifests;
      errors.push(...patched.errors);
      warnings.push(...patched.warnings);
    }
    if (errors.length === 0 && !isPartial) {
      if (charts.length === 0) warnings.push(...findIdleSettings(this.#spec));
      errors.push(...findUnknownName(transform, charts, manifests));
      if (errors.length === 0) warnings.push(...findIdleOverrides(transform, gathered.packages));
    }

    const counts = this.#counts.update(manifests);
    if (counts.withArgoAnnotations > 0) warnings.push(...findArgoNotices(manifests));
    const repeats = counts.repeats > 0 ? findRepeats(manifests) : [];
    const loaded = { manifests, errors: [...errors, ...repeats], warnings, skipped };
    const curated =
      counts.imageSets > 0
        ? curateImageSets(loaded, this.#spec, this.#imageSets, this.environment.releaseMirror)
        : loaded;
    const read = builds.flatMap(({ objects }) => objects);
    return new Rendering(curated, {
      dependsOnCluster: builds.some(({ capabilities }) => capabilities),
      isPartial,
      objectsRead: Object.fromEntries(read.map(({ kind, name, digest }) => [`${kind}/${name}`, digest])),
    });
  }

  /** Builds the charts and kustomizations once more, and returns the objects that hold new generated values. */
  async regenerate(tree: FileTree, signal?: AbortSignal, cluster = new ClusterReader()): Promise<Manifest[]> {
    const context = await this.#contextFor(tree, signal, cluster);
    const manifests: Manifest[] = [];
    for (const unit of (await walk(tree, context.settings.path)).units.filter(({ type }) => type !== "file")) {
      const { loaded } = await loadUnit(unit, context);
      if (loaded.errors[0]) throw new Problem("RenderFailed", describeRemark(loaded.errors[0]));
      manifests.push(...loaded.manifests.filter(hasGeneratedValues));
    }
    return manifests;
  }
}

function gather(results: readonly UnitResult[], { errors, skipped }: Walk, { cluster }: RenderSpec): Gathered {
  const all: Gathered = {
    manifests: [],
    errors,
    warnings: [],
    skipped,
    packages: new Set(),
    charts: [],
    builds: [],
    isPartial: false,
  };
  for (const { type, loaded, inputs, hasOnlyObjects } of results) {
    if (inputs) all.builds.push(inputs);
    // A chart may insist on an API or a version. It is judged when it is rendered for each cluster.
    if (inputs?.needsCluster || (cluster === anyCluster && inputs?.capabilities && loaded.errors.length > 0)) {
      all.isPartial = true;
      continue;
    }
    for (const manifest of loaded.manifests) all.manifests.push(manifest);
    if (hasOnlyObjects) continue;
    for (const error of loaded.errors) all.errors.push(error);
    for (const warning of loaded.warnings) all.warnings.push(warning);
    for (const remark of loaded.skipped) all.skipped.push(remark);
    for (const name of loaded.packages ?? []) all.packages.add(name);
    if (type === "chart" && loaded.packages?.[0]) all.charts.push(loaded.packages[0]);
  }
  return all;
}

function askingOnce(environment: RenderEnvironment): RenderEnvironment {
  let answer: Promise<Capabilities> | undefined;
  return { ...environment, capabilities: () => (answer ??= environment.capabilities()) };
}
