import { z } from "zod";
import { toJson } from "../../api/json.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";
import { mebibyte } from "../../api/quantity.ts";
import { verificationLimits } from "../../api/verification.ts";
import { limits } from "../../manifest/limits.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { parse, serialize } from "../fleet/bundle/chunk.ts";
import { decrypt, encrypt } from "../fleet/bundle/encryption.ts";
import { actions, type ClusterGroup } from "../plan/plan.ts";

/** What a plan and an agent say to each other in a Verification. Neither trusts the other's words to be well formed. */

const maxBytes = 32 * mebibyte;
const ref = z.object({ group: z.string(), kind: z.string(), namespace: z.string(), name: z.string() });

/** What only the hub's side can know. It shapes the answer, and gives no right. */
const context = z.object({
  format: z.literal(1),
  limit: z.union([z.object({ objects: z.int() }), z.object({ percent: z.int() })]).optional(),
  order: z.object({ source: z.string(), names: z.array(z.string()) }).optional(),
  /** The undeclared objects that are left for another Subscription, each with the reason. */
  keep: z.array(z.object({ ref, why: z.string() })),
  /** The objects that no other Subscription is going to keep. */
  unclaimed: z.array(ref),
  /** What other Subscriptions would write to the cluster by the same commit. */
  suppliers: z.array(z.object({ ref, wave: z.number(), after: z.custom<KubeObject>(isRecord).optional() })).optional(),
});

const manifest = z.object({
  object: z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) }),
  // A release's name goes into a label selector.
  origin: z.object({ file: z.string(), chart: z.object({ release: z.string().regex(/^[\w.-]+$/) }).optional() }),
});

const change = z.object({
  action: z.enum(actions),
  object: ref,
  file: z.string().optional(),
  wave: z.int().optional(),
  fields: z
    .array(z.object({ path: z.string(), before: z.unknown().optional(), after: z.unknown().optional() }))
    .optional(),
  message: z.string().optional(),
  cascade: z
    .object({ count: z.int(), objects: z.array(z.string()) })
    .transform((each) => ({ ...each, subscriptions: [] }))
    .optional(),
  unchecked: z.string().optional(),
});

const result = z.object({ changes: z.array(change), notes: z.array(z.string()) });

export type VerificationRequest = Omit<z.infer<typeof context>, "format"> & { readonly manifests: readonly Manifest[] };
export type VerificationResult = Pick<ClusterGroup, "changes"> & { readonly notes: readonly string[] };

/** Throws if it is too large. */
export async function sealRequest({ manifests, ...rest }: VerificationRequest, key: string): Promise<string> {
  const text = [toJson({ format: 1, ...rest }), ...manifests.map(serialize)].join("\n");
  const sealed = await encrypt(text, key);
  if (sealed.length <= verificationLimits.request && Buffer.byteLength(text) <= maxBytes) return sealed;
  throw new Error("the Subscription's objects are more than 750 kB when compressed, or 32 MiB when not");
}

export async function openRequest(sealed: string, key: string): Promise<VerificationRequest> {
  const [first = "", ...lines] = (await decrypt(sealed, key, maxBytes)).split("\n");
  const manifests = lines.map(parse);
  z.array(manifest).max(limits.objects).parse(manifests);
  return { ...context.parse(JSON.parse(first)), manifests };
}

/** Leaves the fields out if they do not fit, and throws if the rest does not either. */
export async function sealResult({ changes, notes }: VerificationResult, key: string): Promise<string> {
  const brief = {
    changes: changes.map(({ fields: _fields, ...rest }) => rest),
    notes: [...notes, "the agent's diff was too long, so fields are as the hub predicts them"],
  };
  for (const each of [{ changes, notes }, brief]) {
    const sealed = await encrypt(toJson(each), key);
    if (sealed.length <= verificationLimits.result) return sealed;
  }
  throw new Error("the list of changes is too long");
}

export async function openResult(sealed: string, key: string): Promise<VerificationResult> {
  return result.parse(JSON.parse(await decrypt(sealed, key, maxBytes)));
}
