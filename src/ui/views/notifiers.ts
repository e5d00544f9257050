import type { Notifier } from "../../api/notifier.ts";
import { fullName } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import { judgeNotifier } from "../../verdict/notifier.ts";
import type { Alert } from "../model.ts";
import type { Suggest } from "./remedies.ts";
import { alertOf } from "./verdicts.ts";

export function notifierAlerts(notifier: Notifier, suggest: Suggest): Alert[] {
  const { metadata, spec, status: { pending = 0 } = {} } = notifier;
  const verdict = judgeNotifier(notifier);
  const outcome = verdict.state === "failed" ? "failing" : verdict.state === "suspended" ? "suspended" : "not started";
  return alertOf(verdict, "Notifier", fullName(metadata), {
    title: `${spec.type} notifications ${outcome}`,
    message: pending > 0 ? `${verdict.message} (${count(pending, "notification")} unsent)` : verdict.message,
    remedies: suggest("See its status")`kubectl describe notifier -n ${metadata.namespace ?? ""} ${metadata.name}`,
  });
}
