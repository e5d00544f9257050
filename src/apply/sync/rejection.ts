import { isRecord } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import { ApiError } from "../../kube/errors.ts";
import type { LiveObject } from "../live/live-object.ts";
import { type ApplyFailure, failed } from "../result.ts";
import { withoutConfidential } from "../rules/confidential.ts";
import type { Declared } from "../rules/declaration.ts";
import { isSecret } from "../rules/kinds.ts";

/** The server gives an immutable field no reason of its own, only these words. */
const immutable = /immutable|may not change|cannot change|updates to \S+ spec for fields other than/i;

/** Turns a failed write into something that a user can act on and that is safe to show. */
export function explainRejection(error: unknown, declared: Declared): ApplyFailure {
  if (error instanceof Problem) return failed(error.reason, error.message);
  if (error instanceof ApiError && error.status === 422 && immutable.test(error.message)) {
    const causes = (error.details.causes ?? []).filter(({ message }) => immutable.test(message ?? ""));
    const fields = [...new Set(causes.map(({ field }) => field))].filter(Boolean).join(", ") || "a field";
    return failed(
      "ImmutableField",
      `${fields} cannot be changed on an existing object, and nothing was deleted; revert the change, ` +
        "give the object a new name, or delete it yourself to have it created again",
    );
  }
  const reason = error instanceof ApiError && error.status === 403 ? "Forbidden" : "ApplyFailed";
  return failed(
    reason,
    truncate(withoutSecretValues(withoutConfidential(messageOf(error), declared.body), declared), 600),
  );
}

/** `setting` is where the user can leave a field to others. */
export function explainFieldConflict(live: LiveObject | undefined, setting: string): ApplyFailure {
  const editor = live?.lastEditor ? `"${live.lastEditor}"` : "something";
  const remedy = live ? `stop it, or list the field in ${setting}` : "stop it";
  return failed(
    "FieldConflict",
    `${editor} keeps ${live ? "changing" : "deleting"} it, so repairs are slowed; ${remedy}`,
  );
}

/** The server and admission webhooks quote the values they dislike. */
function withoutSecretValues(message: string, { ref, body }: Declared): string {
  if (!isSecret(ref)) return message;
  // A mis-indented value ends up in some other field, of which the server says what it got.
  const cut = message.replace(/, got .*/s, "");
  if (!isRecord(body.data)) return cut;
  const spellings = Object.values(body.data).flatMap((value) => {
    const text = Buffer.from(String(value ?? ""), "base64").toString();
    return [String(value ?? ""), text, text.trim(), JSON.stringify(text).slice(1, -1)];
  });
  return spellings
    .filter((spelling) => spelling.length > 2)
    .sort((a, b) => b.length - a.length)
    .reduce((text, spelling) => text.replaceAll(spelling, "***"), cut);
}
