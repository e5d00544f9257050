import { groupBy } from "../../api/collections.ts";
import { toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { describeRef, refKey, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { hasGeneratedValues } from "../../apply/rules/generated-values.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes, limits } from "../../manifest/limits.ts";
import { loadPaced, tooLarge } from "../../manifest/load.ts";
import { describeOrigin, describeRemark, type Manifest, nothingLoaded, type Remark } from "../../manifest/manifest.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { findArgoNotices } from "./argo-cd.ts";
import type { BuildContext, InputRecord } from "./builder/inputs.ts";
import type { RenderEnvironment } from "./environment.ts";
import type { Capabilities } from "./helm/capabilities.ts";
import type { ImageSetCache } from "./image-sets.ts";
import { curateImageSets } from "./image-sets.ts";
import type { RenderSpec } from "./render-spec.ts";
import { anyCluster } from "./render-spec.ts";
import { Rendering } from "./rendering.ts";
import { ClusterFiller, ClusterNeeded, ClusterReader } from "./settings/cluster-references.ts";
import { FilePatcher } from "./settings/file-patcher.ts";
import {
  findIdleSettings,
  findMisplacedHooks,
  inNamespace,
  renderSettingsOf,
  statedIn,
  withoutPatchFiles,
} from "./settings/render-settings.ts";
import { mayBeEncrypted } from "./sops/marker.ts";
import { Transform, type Transformed } from "./transform.ts";
import { type Unit, walk } from "./walk.ts";

/** What a file or a build gave, and how to tell that it would give the same again. */
interface Remembered {
  readonly loaded: Transformed;
  readonly fileId?: string;
  readonly inputs?: InputRecord;
}

/** What is kept from one render to the next, for as long as the settings come out the same. */
interface Memory {
  readonly settings: string;
  readonly patcher: FilePatcher | undefined;
  units: Map<string, Remembered>;
}

/** Turns revisions into objects under one RenderSpec. It remembers the last one's files, so only those that changed are read. */
export class Renderer {
  readonly #spec: RenderSpec;
  readonly environment: RenderEnvironment;
  readonly #imageSets: ImageSetCache = new WeakMap();
  #memory: Memory | undefined;

  constructor(spec: RenderSpec, environment: RenderEnvironment) {
    const { cluster, kubeVersion, apiVersions = [], unreadableApis: unreadable } = spec;
    const capabilities = async (): Promise<Capabilities> => ({ kubeVersion, apiVersions, unreadable });
    this.environment = cluster ? { ...environment, capabilities } : environment;
    this.#spec = spec;
  }

  /** Bad content is reported in the rendering. A bad spec, a missing path, a limit or a failed read throws a Problem. */
  async render(tree: FileTree, signal?: AbortSignal, cluster = new ClusterReader()): Promise<Rendering> {
    if (statedIn(this.#spec, annotations.subscriptionSet)) return this.#renderSet(tree);
    try {
      return await this.#render(await this.#contextFor(tree, signal, cluster));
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
      this.#memory = { settings, patcher: patches && new FilePatcher(patches), units: new Map() };
    return this.#memory;
  }

  async #render(context: BuildContext): Promise<Rendering> {
    const { tree, transform, settings, signal } = context;
    const memory = this.#memoryFor(context);
    const walked = await walk(tree, settings.path);
    const { errors, skipped } = walked;
    const units = withoutPatchFiles(walked.units, settings.patches, skipped);
    await tree.prefetch?.(units.filter(({ type }) => type === "file").map(({ entry }) => entry));
    let manifests: Manifest[] = [];
    const warnings: Remark[] = [];
    const remembered = new Map<string, Remembered>();
    const packages = new Set<string>();
    const charts: string[] = [];
    const pace = pacer();
    let size = 0;
    let isPartial = false;

    for (const unit of units) {
      let result = memory.units.get(unit.path);
      const isSameFile = result?.fileId === (unit.type === "file" ? unit.entry.id : undefined);
      if (!result || !isSameFile || (result.inputs && !(await result.inputs.holds(context)))) {
        result = await load(unit, context);
        // At once, so that a render which is cut short does not waste its builds.
        if (result.inputs) memory.units.set(unit.path, result);
        await pace();
        signal?.throwIfAborted();
      }
      remembered.set(unit.path, result);
      // A chart may insist on an API or a version. It is judged when it is rendered for each cluster.
      const isDeferred =
        result.inputs?.needsCluster ||
        (this.#spec.cluster === anyCluster && result.inputs?.capabilities && result.loaded.errors.length > 0);
      const loaded: Transformed = isDeferred ? nothingLoaded : result.loaded;
      isPartial ||= Boolean(isDeferred);
      for (const manifest of loaded.manifests) manifests.push(manifest);
      for (const error of loaded.errors) errors.push(error);
      for (const warning of loaded.warnings) warnings.push(warning);
      for (const remark of loaded.skipped) skipped.push(remark);
      for (const name of loaded.packages ?? []) packages.add(name);
      if (unit.type === "chart" && loaded.packages?.[0]) charts.push(loaded.packages[0]);
      size += loaded.size;
      checkTotals(unit, manifests.length, size);
    }
    memory.units = remembered;
    if (errors.length === 0) errors.push(...findMisplacedHooks(this.#spec, settings, skipped));
    if (errors.length === 0 && memory.patcher && findRepeats(manifests).length === 0) {
      const results = [...remembered.values()];
      const ofFiles = results.flatMap(({ loaded, inputs }) => (inputs ? [] : loaded.manifests));
      const used = results.flatMap(({ inputs }) => [...(inputs?.usedPatches ?? [])]);
      const patched = await memory.patcher.patch(manifests, ofFiles, isPartial ? undefined : used, signal);
      manifests = [...patched.manifests];
      errors.push(...patched.errors);
      warnings.push(...patched.warnings);
    }
    if (errors.length === 0 && !isPartial && charts.length === 0) warnings.push(...findIdleSettings(this.#spec));
    if (errors.length === 0 && !isPartial) errors.push(...findUnknownName(transform, charts, manifests));
    if (errors.length === 0 && !isPartial) warnings.push(...findIdleOverrides(transform, packages));
    warnings.push(...findArgoNotices(manifests));
    const loaded = { manifests, errors: [...errors, ...findRepeats(manifests)], warnings, skipped };
    const dependsOnCluster = [...remembered.values()].some(({ inputs }) => inputs?.capabilities);
    const read = [...remembered.values()].flatMap(({ inputs }) => inputs?.objects ?? []);
    return new Rendering(curateImageSets(loaded, this.#spec, this.#imageSets, this.environment.releaseMirror), {
      dependsOnCluster,
      isPartial,
      objectsRead: Object.fromEntries(read.map(({ kind, name, digest }) => [`${kind}/${name}`, digest])),
    });
  }

  /** Builds the charts and kustomizations once more, and returns the objects that hold new generated values. */
  async regenerate(tree: FileTree, signal?: AbortSignal, cluster = new ClusterReader()): Promise<Manifest[]> {
    const context = await this.#contextFor(tree, signal, cluster);
    const manifests: Manifest[] = [];
    for (const unit of (await walk(tree, context.settings.path)).units.filter(({ type }) => type !== "file")) {
      const { loaded } = await load(unit, context);
      if (loaded.errors[0]) throw new Problem("RenderFailed", describeRemark(loaded.errors[0]));
      manifests.push(...loaded.manifests.filter(hasGeneratedValues));
    }
    return manifests;
  }
}

async function load(unit: Unit, context: BuildContext): Promise<Remembered> {
  if (unit.type !== "file") return (await import("./builder/build.ts")).build(unit, context);
  const bytes = await context.tree.read(unit.entry, limits.fileBytes);
  if (bytes && mayBeEncrypted(bytes))
    return { ...(await (await import("./builder/build.ts")).build(unit, context)), fileId: unit.entry.id };
  const loaded = context.transform.apply(bytes ? await loadPaced(bytes, unit.path, pacer()) : tooLarge(unit.path));
  return { loaded: inNamespace(loaded, context.settings.targetNamespace), fileId: unit.entry.id };
}

function askingOnce(environment: RenderEnvironment): RenderEnvironment {
  let answer: Promise<Capabilities> | undefined;
  return { ...environment, capabilities: () => (answer ??= environment.capabilities()) };
}

/** A mistyped name would leave out every chart, and so prune its objects. */
function findUnknownName({ subscription }: Transform, charts: string[], manifests: readonly Manifest[]): Remark[] {
  const { name, packageFilter } = subscription?.spec ?? {};
  if (!name || charts.length === 0 || charts.includes(name)) return [];
  // With a filter, the name may choose a plain object instead.
  if (packageFilter && manifests.some(({ object }) => object.metadata.name === name)) return [];
  const message = `no chart is named "${name}"; remove the field, or name one of these: ${firstFew(charts)}`;
  return [{ origin: { file: "spec.name" }, message }];
}

function findIdleOverrides({ packages }: Transform, found: ReadonlySet<string>): Remark[] {
  return packages
    .filter(({ name }) => !found.has(name))
    .map(({ field, name }) => ({
      origin: { file: field },
      message: `no object, chart or kustomization is named "${name}"; correct packageName`,
    }));
}

function checkTotals({ path }: Unit, objects: number, size: number): void {
  const excess =
    (objects > limits.objects && `${limits.objects} objects`) ||
    (size > limits.totalBytes && inMebibytes(limits.totalBytes));
  if (excess)
    throw new Problem(
      "LimitExceeded",
      `${path}: the manifests come to more than ${excess}; divide them among Subscriptions`,
    );
}

function findRepeats(manifests: readonly Manifest[]): Remark[] {
  const firsts = new Map<string, Manifest>();
  const repeats: Remark[] = [];
  const sameNamed = [...groupBy(manifests, ({ object }) => object.metadata.name).values()].filter(
    ({ length }) => length > 1,
  );
  for (const manifest of sameNamed.flat()) {
    const ref = refOf(manifest.object);
    const first = firsts.get(refKey(ref));
    if (!first) firsts.set(refKey(ref), manifest);
    else if (first.origin.chart?.only !== "install" || manifest.origin.chart?.only !== "upgrade")
      repeats.push({
        origin: manifest.origin,
        message: `${describeRef(ref)} is also declared in ${describeOrigin(first.origin)}; remove one`,
      });
  }
  return repeats;
}
