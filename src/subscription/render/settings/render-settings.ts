import { withValueAt } from "../../../api/field-path.ts";
import { annotations, listIn } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";
import type { Loaded, Remark } from "../../../manifest/manifest.ts";
import type { FileTree } from "../../../manifest/tree.ts";
import type { RenderEnvironment } from "../environment.ts";
import type { RenderSpec } from "../render-spec.ts";
import { isHookFolder, type Unit } from "../walk.ts";
import { type ClusterFiller, opening } from "./cluster-references.ts";
import type { Patches } from "./patches.ts";

/** The settings that bear on every object, with one cluster's references filled in and one revision's files read. */
export interface RenderSettings {
  readonly path: string;
  readonly targetNamespace: string | undefined;
  readonly patches: Patches | undefined;
}

export function statedIn({ subscription }: Pick<RenderSpec, "subscription">, key: string): string | undefined {
  return subscription?.annotations[key]?.trim() || undefined;
}

export async function renderSettingsOf(
  spec: RenderSpec,
  tree: FileTree,
  filler: ClusterFiller,
  environment: RenderEnvironment,
): Promise<RenderSettings> {
  const path = filler.name(spec.path, annotations.gitPath);
  const targetNamespace = targetNamespaceOf(spec, filler, environment);
  const stated = statedIn(spec, annotations.patches);
  const patches = stated ? await (await import("./patches.ts")).readPatches(stated, path, tree, filler) : undefined;
  return { path, targetNamespace, patches };
}

function targetNamespaceOf(
  spec: RenderSpec,
  filler: ClusterFiller,
  environment: RenderEnvironment,
): string | undefined {
  const key = annotations.targetNamespace;
  const stated = statedIn(spec, key);
  if (!stated) return undefined;
  const namespace = filler.name(stated, key);
  const fail = (message: string): Problem => new Problem("InvalidSubscription", `${key}: "${namespace}" ${message}`);
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace))
    throw fail("cannot be a namespace; use up to 63 lower-case letters, digits and dashes");
  const own = spec.subscription?.namespace;
  if (namespace === own || !environment.namespace?.isConfined) return namespace;
  throw fail(
    `is out of reach, as this Subscription's objects stay in "${own}"; remove the annotation, or name an account in ` +
      `${annotations.serviceAccount} and leave ${annotations.currentNamespaceScoped} off`,
  );
}

/** Only a cluster knows a kind's scope, so cluster-scoped objects get the namespace too. It is dropped when they are applied. */
export function inNamespace<T extends Loaded>(loaded: T, namespace: string | undefined): T {
  if (!namespace) return loaded;
  const manifests = loaded.manifests.map(({ object, origin }) => ({
    object: withValueAt(object, ["metadata", "namespace"], object.metadata.namespace || namespace),
    origin,
  }));
  return { ...loaded, manifests };
}

/** Other clusters' patch files are known only by their names, so each is added to `skipped` for the user to see. */
export function withoutPatchFiles(units: Unit[], patches: Patches | undefined, skipped: Remark[]): Unit[] {
  if (!patches) return units;
  return units.filter(({ type, path }) => {
    if (patches.files.has(path)) return false;
    if (type !== "file" || !patches.isForOthers(path)) return true;
    skipped.push({ origin: { file: path }, message: `skipped: ${annotations.patches} names this for other clusters` });
    return false;
  });
}

/** The part of a path that is the same for every cluster. */
export function commonFolderOf(path: string): string {
  const at = path.indexOf(opening);
  return (at < 0 ? path : path.slice(0, path.lastIndexOf("/", at) + 1)).replace(/\/+$/, "");
}

/** Hooks run once for all clusters, so those in one cluster's folder would never run. */
export function findMisplacedHooks(
  { path }: RenderSpec,
  settings: RenderSettings,
  skipped: readonly Remark[],
): Remark[] {
  const folder = commonFolderOf(path) || "the source's root";
  const message = `hooks are shared by all clusters; move this folder into ${folder}`;
  return settings.path === path ? [] : skipped.filter(isHookFolder).map(({ origin }) => ({ origin, message }));
}

/** For a path that holds no chart. */
export function findIdleSettings(spec: RenderSpec): Remark[] {
  return [annotations.valuesFiles, annotations.valuesFrom]
    .filter((key) => listIn(statedIn(spec, key)).some((entry) => !entry.endsWith("?")))
    .map((key) => ({ origin: { file: key }, message: "the path holds no chart to take these values; remove them" }));
}
