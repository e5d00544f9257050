import type { KubeObject } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { contestedFields } from "../fields/contested.ts";
import type { LiveObject } from "../live/live-object.ts";
import { failed, type ObjectVerdict } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import type { Pass } from "./pass.ts";

export interface Applier {
  readonly manager: string;
  /** Where the user can leave a field to others. */
  readonly setting: string;
  bodyToSend(object: KubeObject): Promise<KubeObject>;
}

/** Says who keeps undoing our repairs, and in which fields. It reads the object once for each change to it. */
export async function explainFight(
  { policy, driftChecks }: Pass,
  { key, ref, resource, digest }: Declared,
  live: LiveObject | undefined,
  applier: Applier,
): Promise<ObjectVerdict> {
  if (!live) return failed("FieldConflict", "something keeps deleting it, so repairs are slowed; stop it");
  const state = `fight ${digest} ${live.resourceVersion}`;
  const known = driftChecks.get(key);
  if (known?.state === state) return known.verdict;

  const object = await policy.client.get<KubeObject>(resource, ref);
  const fields = object ? contestedFields(await applier.bodyToSend(object), object, applier.manager) : [];
  const managers = [...new Set(fields.flatMap(({ manager }) => manager ?? live.lastEditor ?? []))];
  const who = (managers.length > 0 ? managers : [live.lastEditor ?? []].flat()).map((name) => `"${name}"`).join(" or ");
  const paths = [...new Set(fields.map(({ path }) => path))];
  const where = paths.length > 0 ? ` (${firstFew(paths, 3, ", ")})` : "";
  const verdict = failed(
    "FieldConflict",
    `${who || "something"} keeps changing it${where}, so repairs are slowed; stop it, or list the field in ${applier.setting}`,
  );
  driftChecks.set(key, { state, verdict });
  return verdict;
}
