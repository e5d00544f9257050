import { channels } from "../../api/channel.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { fullName, isOfKind, type ObjectRef } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { claimsOf } from "../../api/registration/managed-cluster.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { FleetView } from "../fleet/placement/view.ts";
import { annotation, channelOf, secondaryChannelOf } from "../settings.ts";
import { holdsValues } from "./proposed-hub.ts";

/** Which of the hub's objects bear on a Subscription. This is told without reading its source. */

/** Whether an object may decide what the Subscription reads, or what that renders to. */
export function isInputOf(subscription: Subscription, ref: ObjectRef): boolean {
  const { metadata, spec } = subscription;
  if (isOfKind(ref, subscriptions)) return fullName(ref) === fullName(metadata);
  if (isOfKind(ref, channels))
    return [channelOf(subscription), secondaryChannelOf(subscription)].includes(fullName(ref));
  if (!holdsValues(ref) || ref.namespace !== metadata.namespace) return false;
  const values = annotation(subscription, annotations.valuesFrom) ?? "";
  const named = [annotation(subscription, annotations.sopsSecret), spec.packageFilter?.filterRef?.name];
  // A name with a reference to the cluster could be any.
  return [...named, ...values.split(/[\s,/?]+/)].includes(ref.name) || values.includes("${");
}

/** Equal for two states of the hub in which the Subscription has the same clusters, with the same values and groups. */
export async function clustersDigest(view: FleetView, subscription: Subscription): Promise<string> {
  try {
    const { clusters, choice, isAllowed } = await view.read(subscription, false);
    const chosen = [...choice.chosen].sort().map((name) => {
      const cluster = clusters.get(name);
      const values = cluster && [Object.entries(cluster.metadata.labels ?? {}).sort(), claimsOf(cluster)];
      return [name, values, cluster && isAllowed(cluster)];
    });
    return digestOf([chosen, choice.fault, choice.groupsWith?.([])]);
  } catch (error) {
    return messageOf(error);
  }
}
