import { findCondition } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { subscriptionSets } from "../../api/subscription-set.ts";
import { count } from "../../api/text.ts";
import { stateOfReason } from "../../verdict/readiness.ts";
import { type Check, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const checkSets: Check = async ({ client }) => {
  const sets = await client.list(subscriptionSets);
  const found = sets.flatMap(({ metadata, status }) => {
    const name = fullName(metadata);
    if (status?.observedGeneration !== metadata.generation)
      return warning(`no controller has answered SubscriptionSet ${name}`, "include subscription-set in --controllers");
    const ready = findCondition(status?.conditions, "Ready");
    if (ready?.status !== "False") return [];
    const report = stateOfReason(ready.reason) === "failed" ? problem : warning;
    return report(`SubscriptionSet ${name}: ${ready.message}`, `see fleetsync status ${name}`);
  });
  return okIfEmpty(found, `${count(sets.length, "SubscriptionSet")} served`);
};
