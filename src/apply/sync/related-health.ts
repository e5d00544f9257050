import { messageOf } from "../../api/problem.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import { isFailure, type ObjectVerdict } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { isOwnSubscription } from "../rules/health.ts";
import { healthy, unknown } from "../rules/health-checks.ts";
import { relations } from "../rules/related-health.ts";
import type { Pass } from "./pass.ts";

/** The verdict, with the health that a related object shows in place of the object's own. The owner itself has none. */
export async function withRelatedHealth(
  pass: Pass,
  declared: Declared,
  verdict: ObjectVerdict,
): Promise<ObjectVerdict> {
  const { key, ref } = declared;
  const { policy, inventory, retries, cluster } = pass;
  if (isFailure(verdict)) return verdict;
  if (isOwnSubscription(declared, policy.owner, policy.isDelivered ?? false)) return { ...verdict, health: healthy };
  // Nothing reads the health of a work's objects here, nor that of a preview's.
  if (!verdict.health.related || policy.sharing || policy.client.isDryRun) return verdict;
  const { kind, name } = verdict.health.related;
  const { resource, delay } = relations[kind];
  const now = cluster.clock.now();
  const dueAt = delay ? Date.parse(inventory.get(key)?.appliedAt ?? "") + delay : now;
  if (now < dueAt) {
    retries.wakeAt(dueAt);
    return verdict;
  }
  try {
    const view = await pass.related(kind, ref.namespace);
    return { ...verdict, health: view(name) ?? verdict.health };
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    if (!hasStatus(error, 403, 404)) retries.wakeAt(now + 5000);
    const { state, message } = verdict.health;
    const why = `cannot list ${resource.plural}: ${messageOf(error)}`;
    return { ...verdict, health: state === "Healthy" ? unknown(why) : { state, message: `${message}; ${why}` } };
  }
}
