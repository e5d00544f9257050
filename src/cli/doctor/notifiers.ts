import { notifiers } from "../../api/notifier.ts";
import { fullName } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import { judgeNotifier } from "../../verdict/notifier.ts";
import { type Check, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const checkNotifiers: Check = async ({ client }) => {
  const all = await client.list(notifiers);
  const found = all.flatMap((notifier) => {
    const name = `Notifier ${fullName(notifier.metadata)}`;
    const { state, message } = judgeNotifier(notifier);
    if (state === "healthy") return [];
    if (state === "suspended") return warning(`${name} is suspended`, "remove its spec.suspend");
    if (state === "failed")
      return problem(
        `${name}: ${message}`,
        `check its spec, its Secret ${notifier.spec.secretRef.name} and its receiver`,
      );
    const fix = "include notifier in --controllers, and its namespace in --watch-namespace";
    return warning(`no controller has answered ${name}`, fix);
  });
  return okIfEmpty(found, `${count(all.length, "Notifier")} ready`);
};
