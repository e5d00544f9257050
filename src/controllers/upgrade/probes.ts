import { randomBytes } from "node:crypto";
import { findCondition } from "../../api/conditions.ts";
import { messageOf } from "../../api/problem.ts";
import { type ManifestWork, manifestWorks } from "../../api/work/manifest-work.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { clusterVersionStatusIn, type ReportedVersion, reportedVersionIn } from "../../clusterversion/feedback.ts";
import { probeWork, type VersionRequest } from "../../clusterversion/request.ts";
import { upgradeWorkLabel } from "../../clusterversion/works.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";

/** `fleetsync upgrade plan` reads clusters' versions through temporary, read-only works. */

/** The cluster's reported version, or why there is none. */
export type ProbeAnswer = ReportedVersion | string;

const probes = { labelSelector: `${upgradeWorkLabel}=probe` };
const abandonedAfter = 15 * 60_000;

export async function probeClusters(
  { client, watches, clock }: Cluster,
  names: readonly string[],
  request: VersionRequest,
  timeout: number,
  signal: AbortSignal,
): Promise<Map<string, ProbeAnswer>> {
  const name = `version-probe-${randomBytes(4).toString("hex")}`;
  const answers = new Map<string, ProbeAnswer>();
  const asked: string[] = [];
  const { informer, release } = watches.open(manifestWorks, { ...probes, fieldSelector: `metadata.name=${name}` });
  const answered = new AbortController();
  const take = (cluster: string, answer: ProbeAnswer | undefined): void => {
    if (answer) answers.set(cluster, answer);
    if (answers.size === names.length) answered.abort();
  };
  informer.listen((_before, work) => work && take(work.metadata.namespace ?? "", answerIn(work)));
  const ask = (cluster: string): Promise<void> =>
    client.create(manifestWorks, probeWork(cluster, name, request)).then(
      () => void asked.push(cluster),
      (error: unknown) => take(cluster, `it could not be asked: ${messageOf(error)}`),
    );
  try {
    await forEachConcurrently(names, 16, ask, signal);
    if (asked.length > 0) await sleep(clock, timeout, AbortSignal.any([signal, answered.signal]));
  } finally {
    release();
    await forEachConcurrently(asked, 16, (namespace) => client.delete(manifestWorks, { namespace, name }));
  }
  return answers;
}

function answerIn(work: ManifestWork): ProbeAnswer | undefined {
  const available = findCondition(clusterVersionStatusIn(work)?.conditions, "Available");
  const isAbsent = available?.status === "False" || available?.reason === "IncompleteResourceMeta";
  return isAbsent ? "it has no ClusterVersion, so it is not OpenShift" : reportedVersionIn(work);
}

/** Deletes the probes of a preview that was killed. */
export class ProbeSweeper extends LoopController {
  readonly #probes: Informer<ManifestWork>;

  constructor(cluster: Cluster) {
    super(cluster, "upgrade-probes");
    this.#probes = this.loop.watchPrimary(manifestWorks, () => false, { ...probes, metadataOnly: true });
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    const probe = this.#probes.get(key);
    if (!probe || markOn(probe) || probe.metadata.deletionTimestamp) return undefined;
    const { creationTimestamp = "", uid } = probe.metadata;
    const due = Date.parse(creationTimestamp) + abandonedAfter;
    if (this.cluster.clock.now() < due) return due;
    await this.cluster.client.delete(manifestWorks, probe.metadata, { uid });
    return undefined;
  }
}
