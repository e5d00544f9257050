import { type Channel, channels } from "../../../api/channel.ts";
import { refOf } from "../../../api/object.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import { typeOf } from "../../../channel/route.ts";
import { resolvePath } from "../../../manifest/tree.ts";
import { newPrivateKey, publicKeyOf } from "../../fleet/bundle/encryption.ts";
import type { RenderEnvironment } from "../../render/environment.ts";
import { Clone } from "../clone.ts";
import { withSources } from "../planner.ts";
import { type Files, repositoryIn, repositoryOfFolder, workingFilesIn } from "../proposal.ts";
import { isOfKind } from "../proposed-hub.ts";
import { readHubFiles } from "./hub-files.ts";
import { OfflineHub } from "./offline-hub.ts";
import { type OfflineOptions, type OfflinePlan, OfflinePlanner } from "./offline-planner.ts";
import { readSnapshot } from "./snapshot.ts";

/**
 * What a change would do, from the repository alone. It syncs the earlier revision to a hub in memory, and then plans
 * the change on that hub as it would on a real one.
 */
export async function planOffline(options: OfflineOptions): Promise<OfflinePlan> {
  const { dir, against, ref, hubPath } = options;
  const snapshot = options.clusters === undefined ? undefined : readSnapshot(options.clusters);
  const clone = Clone.at(dir);
  if (!clone) throw new Problem("InvalidFlag", `--dir "${dir}" has no .git; give the root of a working copy`);
  const earlier = await filesAt(clone, "--against", against);
  const proposed = ref ? await filesAt(clone, "--ref", ref) : workingFilesIn(dir);
  const isIn = async ({ tree }: Files, path: string): Promise<boolean> =>
    !("failure" in (await resolvePath(tree, path)));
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
    const before = await readHubFiles(earlier, paths.before, options.namespace, environment).catch((error: unknown) => {
      const { reason, message } = asProblem(error, "RenderFailed");
      throw new Problem(reason, `at ${against}: ${message}`);
    });
    const after = await readHubFiles(proposed, paths.after, options.namespace, environment);
    const all = [...before.values(), ...after.values()].map(({ object }) => object);
    const gitChannels = all.filter((each) => isOfKind(refOf(each), channels) && typeOf(each as Channel) === "Git");
    const candidates = new Set(gitChannels.flatMap((each) => repositoryIn(each as Channel) ?? []));
    if (!all.some((each) => isOfKind(refOf(each), channels)))
      throw new Problem(
        "NotFound",
        `there is no Channel under --hub-path ${hubPath.join(", ")}; add the folder that has it`,
      );
    const repository = await repositoryOfFolder(dir, candidates);
    const base = options.base ?? earlier.branch;
    const input = { options, snapshot, hub, environment, clone, repository, base, earlier, proposed, before, after };
    return await withSources(hub.cluster, options, (sources) => new OfflinePlanner({ ...input, sources }).plan());
  } finally {
    await hub.cluster.close();
  }
}

async function filesAt(clone: Clone, flag: string, revision: string): Promise<Files & { branch?: string }> {
  const found = await clone.find(revision);
  if (found) return { revision: found.commit, tree: await clone.open(found.commit), branch: found.branch };
  const remedy = "fetch it first, or give a branch, tag or commit that it has";
  throw new Problem("RevisionNotFound", `${flag} "${revision}" is not in this working copy; ${remedy}`);
}
