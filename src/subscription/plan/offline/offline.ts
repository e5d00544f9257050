import { type Channel, channels } from "../../../api/channel.ts";
import { describeRef, isOfKind, type KubeObject, refOf } from "../../../api/object.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import { type Subscription, subscriptions } from "../../../api/subscription.ts";
import { typeOf } from "../../../channel/route.ts";
import { resolvePath } from "../../../manifest/tree.ts";
import { newPrivateKey, publicKeyOf } from "../../fleet/bundle/encryption.ts";
import type { RenderEnvironment } from "../../render/environment.ts";
import { renderSpecOf } from "../../render/render-spec.ts";
import { behindNotes } from "../behind.ts";
import { Clone } from "../clone.ts";
import { type LocalRevision, repositoryIn, repositoryOfFolder, workingFilesIn } from "../proposal.ts";
import { withSources } from "../temporary-sources.ts";
import { readHubFiles } from "./hub-files.ts";
import { OfflineHub } from "./offline-hub.ts";
import { byHand, type OfflineOptions, type OfflinePlan, OfflinePlanner } from "./offline-planner.ts";
import { readSnapshot } from "./snapshot.ts";

/**
 * What a change would do, from the repository alone. It syncs the earlier revision to a hub in memory, and then plans
 * the change on that hub as it would on a real one.
 */
export async function planOffline(options: OfflineOptions): Promise<OfflinePlan> {
  const { dir, against, ref, hubPath } = options;
  const snapshot = options.clusters === undefined ? undefined : readSnapshot(options.clusters, dir);
  const clone = Clone.at(dir);
  if (!clone) throw new Problem("InvalidFlag", `--dir "${dir}" has no .git; give the root of a working copy`);
  const earlier = await filesAt(clone, "--against", against);
  const proposed = ref ? await filesAt(clone, "--ref", ref) : workingFilesIn(dir);
  const paths = { before: [] as string[], after: [] as string[] };
  for (const path of hubPath) {
    if (await isIn(earlier, path)) paths.before.push(path);
    if (await isIn(proposed, path)) paths.after.push(path);
    if (![...paths.before, ...paths.after].includes(path))
      throw new Problem("InvalidFlag", `--hub-path "${path}" is in neither revision; give it from the root of --dir`);
  }

  const hub = new OfflineHub(snapshot, options.controllers, publicKeyOf(await newPrivateKey()));
  const environment: RenderEnvironment = {
    allowRemoteBases: options.allowRemoteBases ?? false,
    releaseMirror: snapshot?.hub?.flags?.releaseMirror,
    lacksHub: true,
    capabilities: async () => hub.capabilities,
    mayGet: async () => true,
  };
  try {
    const after = await readHubFiles(proposed, paths.after, options.namespace, environment);
    const before = await readHubFiles(earlier, paths.before, options.namespace, environment).catch((error: unknown) =>
      asProblem(error, "RenderFailed"),
    );
    // No error, or the change that repairs them could never pass.
    if (before instanceof Problem) {
      const unchecked = `they cannot be read at ${against}: ${before.message}; compare with an earlier commit`;
      const heading = { subscription: byHand, from: earlier.revision, to: proposed.revision };
      return { plans: [{ ...heading, unchecked, groups: [], notes: [] }], notes: [] };
    }
    const all = [...before.values(), ...after.values()].map(({ object }) => object);
    const repository = await repositoryAmong(all, options, proposed);
    const base = options.base ?? earlier.branch;
    const input = { options, snapshot, hub, environment, clone, repository, base, earlier, proposed, before, after };
    const { plans, notes } = await withSources(hub.cluster, options, (sources) =>
      new OfflinePlanner({ ...input, sources }).plan(),
    );
    const isUpToDate = await clone.contains(ref ?? "HEAD", earlier.revision);
    return { plans, notes: [...behindNotes(isUpToDate, ref ?? "the working copy", against), ...notes] };
  } finally {
    await hub.cluster.close();
  }
}

async function isIn({ tree }: LocalRevision, path: string): Promise<boolean> {
  return !("failure" in (await resolvePath(tree, path)));
}

/** The repository that the working copy stands for. Undefined if it only configures a hub that reads others. */
async function repositoryAmong(
  objects: readonly KubeObject[],
  { dir, hubPath }: OfflineOptions,
  files: LocalRevision,
): Promise<string | undefined> {
  const found = objects.filter((each) => isOfKind(refOf(each), channels)) as Channel[];
  if (found.length === 0)
    throw new Problem(
      "NotFound",
      `there is no Channel under --hub-path ${hubPath.join(", ")}; add the folder that has it`,
    );
  const candidates = found.flatMap((each) => (typeOf(each) === "Git" && repositoryIn(each)) || []);
  const repository = await repositoryOfFolder(dir, new Set(candidates));
  // To take its files for another repository's would read as "no changes".
  for (const each of repository ? [] : objects.filter((object) => isOfKind(refOf(object), subscriptions))) {
    const { path } = renderSpecOf(each as Subscription);
    if (!path || !(await isIn(files, path))) continue;
    const fact = `${dir} has the folder ${path} of ${describeRef(refOf(each))}, but no Channel has the address of one of its remotes`;
    throw new Problem("NotFound", `${fact}; add the Channel's with: git remote add channel URL`);
  }
  return repository;
}

async function filesAt(clone: Clone, flag: string, revision: string): Promise<LocalRevision & { branch?: string }> {
  const found = await clone.find(revision);
  if (found) return { revision: found.commit, tree: await clone.open(found.commit), branch: found.branch };
  const remedy = "fetch it first, or give a branch, tag or commit that it has";
  throw new Problem("RevisionNotFound", `${flag} "${revision}" is not in this working copy; ${remedy}`);
}
