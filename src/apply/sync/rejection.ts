import { annotations } from "../../api/keys.ts";
import { isRecord } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import { type ApplyFailure, failed } from "../result.ts";
import { withoutConfidential } from "../rules/confidential.ts";
import type { Declared } from "../rules/declaration.ts";
import { isSecret } from "../rules/kinds.ts";
import { asksForRecreation, refuseRecreation } from "../rules/recreation.ts";

/** The server gives an immutable field no reason of its own, only these words. */
const immutable =
  /immutable|may not change|may not be changed|cannot change|updates to \S+ (spec for fields other than|(are|is) forbidden)/i;

/** Turns a failed write into something that a user can act on and that is safe to show. */
export function explainRejection(error: unknown, declared: Declared): ApplyFailure {
  if (error instanceof Problem) return failed(error.reason, error.message);
  const fields = immutableFieldsIn(error);
  if (fields) return explainImmutable(fields, refuseRecreation(declared.body), asksForRecreation(declared.body));
  const reason = error instanceof ApiError && error.status === 403 ? "Forbidden" : "ApplyFailed";
  return failed(reason, safeToShow(messageOf(error), declared));
}

/** The server's words about an object, without the object's secret values, and short. */
export function safeToShow(message: string, object: Pick<Declared, "ref" | "body">): string {
  return truncate(withoutSecretValues(withoutConfidential(message, object.body), object), 600);
}

/** The fields whose immutability is why the server refused a write, if it is. */
export function immutableFieldsIn(error: unknown): string | undefined {
  if (!hasStatus(error, 422) || !immutable.test(error.message)) return undefined;
  const all = error.details.causes ?? [];
  const causes = all.filter(({ message }) => immutable.test(message ?? ""));
  // The whole message also has the object's name.
  if (all.length > 0 && causes.length === 0) return undefined;
  return [...new Set(causes.map(({ field }) => field))].filter(Boolean).join(", ") || "a field";
}

/** `refusal` is why the object may not be recreated. */
export function explainImmutable(fields: string, refusal: string | undefined, isAsked: boolean): ApplyFailure {
  const annotate = `annotate it ${annotations.recreate}: "true"`;
  const recreation = refusal ? isAsked && `${annotations.recreate} has no effect, as ${refusal}` : `or ${annotate}`;
  return failed(
    "ImmutableField",
    `${fields} cannot be changed on an existing object, and nothing was deleted; revert the change, ` +
      `give the object a new name, or delete it yourself to have it created again${recreation ? `; ${recreation}` : ""}`,
  );
}

/** The server and admission webhooks quote the values they dislike. */
function withoutSecretValues(message: string, { ref, body }: Pick<Declared, "ref" | "body">): string {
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
