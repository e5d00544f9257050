import { findCondition } from "../../api/conditions.ts";
import { notifiers } from "../../api/notifier.ts";
import { fullName } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import { type Check, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const checkNotifiers: Check = async ({ client }) => {
  const all = await client.list(notifiers);
  const found = all.flatMap(({ metadata, spec, status }) => {
    const name = `Notifier ${fullName(metadata)}`;
    if (status?.observedGeneration !== metadata.generation)
      return warning(`no controller has answered ${name}`, "include notifier in --controllers");
    if (spec.suspend) return warning(`${name} is suspended`, "remove its spec.suspend");
    const ready = findCondition(status?.conditions, "Ready");
    if (ready?.status !== "False") return [];
    return problem(`${name}: ${ready.message}`, `check its spec, its Secret ${spec.secretRef.name} and its receiver`);
  });
  return okIfEmpty(found, `${count(all.length, "Notifier")} ready`);
};
