import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import { planTopologies } from "../../controllers/topology/plan/plan.ts";
import { ListedObjects, type PlanSource } from "../../controllers/topology/sources/listed-objects.ts";
import { ConnectionError } from "../../kube/errors.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import type { ClusterFlags } from "../options.ts";
import { print, warn } from "../terminal.ts";
import { affectsTopology } from "./effects.ts";
import { checkIdentities, namespaceOf, readManifests, withNamespace } from "./input.ts";
import { writePlanFiles } from "./output-files.ts";
import { effectLines } from "./text.ts";

interface Flags extends ClusterFlags {
  file: string[];
  outputDirectory?: string;
  cluster?: string;
  offline?: boolean;
  live?: string[];
  kubeconfigContext?: string;
}

export async function planCommand(flags: Flags): Promise<void> {
  const input = await readManifests(flags.file);
  if (!input.some(({ object }) => affectsTopology(object))) {
    throw new Problem(
      "InvalidInput",
      `${flags.file.join(", ")}: there is no Cluster, ClusterClass or template to plan`,
    );
  }
  const stated = namespaceOf(input, flags.namespace);
  const context = flags.kubeconfigContext ?? flags.context;
  const isOffline = flags.offline || flags.live;
  if (isOffline || !(flags.kubeconfig || context || hasKubeconfig())) {
    if (!isOffline) warn("There is no kubeconfig, so this plan assumes that nothing exists yet.");
    const namespace = stated ?? "default";
    const live = (await readManifests(flags.live ?? [])).map((manifest) => withNamespace(manifest, namespace));
    return plan(new ListedObjects(live), input, namespace, flags);
  }

  const { withCluster } = await import("../connect.ts");
  const { FetchedObjects } = await import("../../controllers/topology/sources/fetched-objects.ts");
  try {
    await withCluster({ ...flags, context }, (cluster, namespace) =>
      plan(new FetchedObjects(cluster), input, stated ?? namespace, flags),
    );
  } catch (error) {
    const isUnusable =
      error instanceof ConnectionError || (error instanceof Problem && error.reason === "InvalidKubeconfig");
    if (!isUnusable) throw error;
    throw new Problem("Unreachable", `${error.message}\nTo plan as if nothing existed yet, pass --offline.`, {
      cause: error,
    });
  }
}

/** Checks without loading the client, which an offline plan does not need. */
function hasKubeconfig(): boolean {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  const files = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(homedir(), ".kube", "config")];
  return files.some((file) => existsSync(file)) || Boolean(KUBERNETES_SERVICE_HOST);
}

async function plan(live: PlanSource, input: readonly Manifest[], namespace: string, flags: Flags): Promise<void> {
  checkIdentities(input, namespace);
  const changed = input.map((manifest) => withNamespace(manifest, namespace));
  const { classes, clusters, effects } = await planTopologies(live, { changed, only: flags.cluster });

  const listing = (kind: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`Affected ${kind}:`, ...names.map((name) => ` ＊ ${name}`)] : [`Affected ${kind}: none`];
  const planned = effects.filter(({ problem }) => !problem);
  const blocks = [listing("ClusterClasses", classes), listing("Clusters", clusters), ...planned.map(effectLines)];
  print(blocks.map((lines) => lines.join("\n")).join("\n\n"));

  const changes = effects.flatMap((effect) => effect.changes);
  if (flags.outputDirectory) {
    writePlanFiles(flags.outputDirectory, changes);
    if (changes.some(({ after }) => after))
      print(`\nThe objects and their differences are in ${flags.outputDirectory}.`);
  }
  const failures = effects.filter(({ problem }) => problem);
  if (failures.length === 0) return;
  warn(`\n${failures.flatMap(effectLines).join("\n")}`);
  throw new Problem("PlanFailed", `${count(failures.length, "Cluster")} could not be planned`);
}
