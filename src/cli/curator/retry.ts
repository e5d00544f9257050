import { isDeepStrictEqual } from "node:util";
import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import { progressOf, unfinished } from "../../api/curator/progress.ts";
import { type Run, retryTokenOf, runOf, upgradeRequestOf } from "../../api/curator/run.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print } from "../terminal.ts";
import { findCurators } from "./curations.ts";

export function retryCommand(name: string, flags: ClusterFlags): Promise<void> {
  return withCluster(flags, async ({ client }) => {
    const found = await findCurators(client, flags.namespace, name);
    const [curator] = found;
    if (!curator || found.length > 1) {
      const names = found.map(({ metadata }) => fullName(metadata)).join(", ");
      throw new Problem("Ambiguous", `"${name}" could be any of ${names}; give its namespace too`);
    }
    const run = failedRunOf(curator);
    const { resourceVersion } = curator.metadata;
    const request = run.posthookOnly
      ? { operation: { retryPosthook: `${run.curation}Posthook` } }
      : { spec: { desiredCuration: run.curation } };
    const metadata = { resourceVersion, annotations: { [curatorAnnotations.retry]: retryTokenOf(run) } };
    await client.patch(clusterCurators, curator.metadata, { metadata, ...request }, { manager: "fleetsync-retry" });
    const from = unfinished(curator, run.steps)[0]?.name ?? "the beginning";
    const key = fullName(curator.metadata);
    print(
      `Asked for the ${run.curation} of ${key} to be retried from ${from}. To follow it: fleetsync curations ${key}`,
    );
  });
}

/** Throws unless the curator's latest curation has failed, and nothing else has been asked of it since. */
function failedRunOf(curator: ClusterCurator): Run {
  const refuse = (why: string): Problem => new Problem("Refused", `${fullName(curator.metadata)} ${why}`);
  const { state } = progressOf(curator);
  if (state !== "Failed") throw refuse(`has no failed curation to retry; its state is ${state}`);
  const run = runOf(curator);
  if (!run) throw refuse("was curated by another controller, whose steps are not known; set spec.desiredCuration");
  const asked = curator.spec?.desiredCuration ?? run.curation;
  if (asked !== run.curation && !run.posthookOnly) throw refuse(`has since been asked for another curation, ${asked}`);
  if (run.upgrade && !isDeepStrictEqual(run.upgrade, upgradeRequestOf(curator)))
    throw refuse("has another spec.upgrade than the one that failed; to run it, set spec.desiredCuration to upgrade");
  return run;
}
