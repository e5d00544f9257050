import { hostedClusters, nodePools } from "../../../api/provisioning/hypershift.ts";
import { poolsOf } from "../cluster-objects.ts";
import { curatorManager } from "../patches.ts";
import { checkHostedUpgrade, chosenPools, refuseHostedUpgrade, releaseImage } from "./hosted-upgrade-rules.ts";
import { type Action, stepFailure } from "./step.ts";

export const upgradeHosted: Action = async (step) => {
  const { client, target, upgrade } = step;
  const { desiredUpdate, channel, upgradeType } = upgrade;
  const hosted = await client.get(hostedClusters, target);
  if (!hosted) throw stepFailure("the HostedCluster was deleted");
  const pools = poolsOf(await client.list(nodePools, { namespace: target.namespace }), target.name);
  // After the patch, the listed channels are the new version's, so a resumed step must not validate against them.
  const refusal = refuseHostedUpgrade(
    { ...upgrade, channel: hosted.spec?.channel === channel ? "" : channel },
    hosted,
    pools,
  );
  if (refusal) throw stepFailure(refusal);

  const release = { image: releaseImage(desiredUpdate) };
  // What already runs the version keeps its image, which may be a mirror's or one architecture's.
  const [latest] = hosted.status?.version?.history ?? [];
  const isThere = latest?.version === desiredUpdate && latest.image === hosted.spec?.release?.image;
  const spec = {
    ...(channel && { channel }),
    ...(desiredUpdate && upgradeType !== "NodePools" && !isThere && { release }),
  };
  if (Object.keys(spec).length > 0) {
    await client.patch(hostedClusters, target, { spec }, curatorManager);
    step.log(`Set ${Object.keys(spec).join(" and ")} of the HostedCluster`);
  }
  for (const { metadata, status } of chosenPools(upgrade, pools)) {
    if (status?.version === desiredUpdate) continue;
    await client.patch(nodePools, metadata, { spec: { release } }, curatorManager);
    step.log(`Set release of the NodePool ${metadata.name}`);
  }
};

export const monitorHostedUpgrade: Action = async (step) => {
  const { target, upgrade } = step;
  const clusters = await step.watch(hostedClusters, target);
  const pools = await step.watch(nodePools, { namespace: target.namespace });
  await step.until("Timed out waiting for the upgrade", () =>
    checkHostedUpgrade(upgrade, clusters.get(target), poolsOf(pools.items(), target.name), step.timeouts),
  );
};
