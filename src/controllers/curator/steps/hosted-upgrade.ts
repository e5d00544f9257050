import { curatorAnnotations } from "../../../api/curator/keys.ts";
import { hostedClusters, nodePools } from "../../../api/provisioning/hypershift.ts";
import { mirrored } from "../../../api/upgrade/mirror.ts";
import { poolsOf } from "../cluster-objects.ts";
import { curatorManager } from "../patches.ts";
import { checkHostedUpgrade, chosenPools, planHostedUpgrade, poolImage, whyPoolsWait } from "./hosted-upgrade-rules.ts";
import { type Action, done, waitingFor } from "./step.ts";

/** Asks the control plane alone. Its pools follow in `monitorHostedUpgrade`. */
export const upgradeHosted: Action = async (step) => {
  const { client, target, upgrade } = step;
  const { channel } = upgrade;
  const clusters = await step.watch(hostedClusters, target);
  const pools = await step.watch(nodePools, { namespace: target.namespace });
  await step.until("Timed out asking for the upgrade", async () => {
    const hosted = clusters.get(target);
    if (!hosted) return { state: "failed", why: "the HostedCluster was deleted" };
    const plan = planHostedUpgrade(step.curator, upgrade, hosted, poolsOf(pools.items(), target.name));
    if (plan.state === "refused" || (plan.state === "notOffered" && !channel))
      return { state: "failed", why: plan.why };

    const image = plan.state === "ready" && plan.image ? mirrored(plan.image, step.releaseMirror) : undefined;
    const spec = {
      ...(channel && channel !== hosted.spec?.channel && { channel }),
      ...(image && { release: { image } }),
    };
    if (Object.keys(spec).length > 0) {
      const annotations = image && { [curatorAnnotations.requestedRelease]: image };
      const patch = { metadata: { uid: hosted.metadata.uid, annotations }, spec };
      clusters.assume(await client.patch(hostedClusters, target, patch, curatorManager));
      step.log(`Set ${Object.keys(spec).join(" and ")} of the HostedCluster`);
    }
    if (plan.state === "ready") return done;
    return waitingFor(plan.why, plan.state === "paused" ? step.timeouts.upgrade : step.timeouts.offer);
  });
};

export const monitorHostedUpgrade: Action = async (step) => {
  const { client, target, upgrade } = step;
  const clusters = await step.watch(hostedClusters, target);
  const all = await step.watch(nodePools, { namespace: target.namespace });
  await step.until("Timed out waiting for the upgrade", async () => {
    const hosted = clusters.get(target);
    const pools = poolsOf(all.items(), target.name);
    for (const pool of hosted && !whyPoolsWait(upgrade, hosted) ? chosenPools(upgrade, pools) : []) {
      // Another image of the same version, such as the mirror's, would replace its nodes for nothing.
      if (pool.status?.version === upgrade.desiredUpdate) continue;
      const wanted = hosted && poolImage(step.curator, hosted, pool, upgrade.desiredUpdate);
      const image = wanted && mirrored(wanted, step.releaseMirror);
      if (!image || image === pool.spec?.release?.image) continue;
      all.assume(await client.patch(nodePools, pool.metadata, { spec: { release: { image } } }, curatorManager));
      step.log(`Set release of the NodePool ${pool.metadata.name}`);
    }
    return checkHostedUpgrade(upgrade, hosted, pools, step.timeouts);
  });
};
