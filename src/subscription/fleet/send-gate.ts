import { nextSequence } from "../../api/delivery.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import type { Clock } from "../../kube/clock.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { gateSpecOf } from "../schedule/gate.ts";
import { needsGate } from "./agent/write.ts";
import type { Fleet } from "./fleet.ts";
import { repairsWhilePaused } from "./works/limits.ts";

/** A pause, a time window or a health rule reaches every cluster at once, whatever stage it is in. Returns notices. */
export async function sendGate(
  fleet: Fleet,
  { key, subscription }: SubscriptionRuntime,
  clock: Clock,
  signal: AbortSignal,
): Promise<string[]> {
  const gate = gateSpecOf(subscription);
  const sent = [...(await fleet.sentBy(key))];
  const healthRules = fleet.healthRules.texts;
  const outdated = sent.flatMap(([name, { delivery }]) =>
    delivery && needsGate(delivery, gate, healthRules) ? [{ name, delivery }] : [],
  );
  const send = ({ name, delivery }: (typeof outdated)[number]): Promise<void> => {
    const sequence = nextSequence(delivery, clock.now());
    // It may be a restored one that its agent has yet to see, so its permission to delete is not renewed with it.
    return fleet.deliveries.write(name, delivery, {
      ...delivery.spec,
      gate,
      healthRules,
      sequence,
      prune: undefined,
    });
  };
  await forEachConcurrently(outdated, writeConcurrency, send, signal);
  const lacking = sent.flatMap(([, { works }]) => works.filter(({ lacksFeedback }) => lacksFeedback));
  await forEachConcurrently(lacking, writeConcurrency, (work) => fleet.works.askForFeedback(work), signal);
  return gate.paused && sent.some(([, { works }]) => works.length > 0) ? [repairsWhilePaused] : [];
}
