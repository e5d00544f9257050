import { cached } from "../../api/collections.ts";
import { describeRef, type ObjectRef, refOf } from "../../api/object.ts";
import { asProblem, messageOf } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { Discovery, ServedResource } from "../../kube/discovery.ts";
import { describeOrigin, type Manifest } from "../../manifest/manifest.ts";
import type { Policy } from "../policy.ts";
import { type ApplyFailure, failed } from "../result.ts";
import { type Declared, declare } from "../rules/declaration.ts";
import { waveOf } from "../rules/waves.ts";
import { declareShared } from "../shared/sharing.ts";

/** A manifest that cannot be applied as things stand. */
export interface Unplaced {
  readonly manifest: Manifest;
  readonly ref: ObjectRef;
  readonly wave: number;
  readonly failure: ApplyFailure;
}

export interface Located {
  readonly declared: ReadonlyMap<string, Declared>;
  readonly unplaced: readonly Unplaced[];
}

type PlacementPolicy = Pick<Policy, "owner" | "place" | "sharing">;

/** One owner's. An unchanged file gives the same Manifest, so its object is marked and hashed only once. */
export type DeclarationCache = WeakMap<Manifest, Declared>;

/**
 * Gives each manifest its identity in this cluster. Scope comes from the server alone, so an object of a kind that
 * is not served yet has no place, and cannot slip past the policy.
 */
export async function locate(
  manifests: readonly Manifest[],
  policy: PlacementPolicy,
  discovery: Discovery,
  cache: DeclarationCache,
): Promise<Located> {
  const kindOf = await findKinds(discovery, manifests);
  const declared = new Map<string, Declared>();
  const repeats = new Map<string, Manifest[]>();
  const unplaced: Unplaced[] = [];
  const refuse = (manifest: Manifest, failure: ApplyFailure): void => {
    const wave = policy.sharing ? 0 : (waveOf(manifest.object) ?? 0);
    unplaced.push({ manifest, ref: refOf(manifest.object), wave, failure });
  };

  for (const manifest of manifests) {
    const resource = kindOf(manifest);
    const result = "state" in resource ? resource : place(manifest, resource, policy, cache);
    if ("state" in result) refuse(manifest, result);
    else if (declared.has(result.key)) cached(repeats, result.key, () => []).push(manifest);
    else declared.set(result.key, result);
  }
  if (repeats.size === 0) return { declared, unplaced };

  const sources = new Map(manifests.map((manifest) => [cache.get(manifest), manifest]));
  for (const [key, others] of repeats) {
    const first = declared.get(key) as Declared;
    const duplicates = [sources.get(first) as Manifest, ...others];
    const object = describeRef(first.ref);
    const places = firstFew(
      duplicates.map(({ origin }) => describeOrigin(origin)),
      3,
      " and ",
    );
    for (const duplicate of duplicates)
      refuse(duplicate, failed("DuplicateObject", `in this cluster, ${places} declare the same ${object}; keep one`));
    declared.delete(key);
  }
  return { declared, unplaced };
}

export function notServed(apiVersion: string, kind: string): string {
  return `the cluster does not serve ${kind} in ${apiVersion}; install its CRD, or correct apiVersion and kind`;
}

/** Looks up each kind once, and gives the answer for any of these manifests. */
async function findKinds(
  discovery: Discovery,
  manifests: readonly Manifest[],
): Promise<(manifest: Manifest) => ServedResource | ApplyFailure> {
  const versions = new Map<string, Map<string, ServedResource | ApplyFailure>>();
  for (const { object } of manifests) {
    const { apiVersion, kind } = object;
    const kinds = cached(versions, apiVersion, () => new Map());
    if (!kinds.has(kind)) kinds.set(kind, await findKind(discovery, apiVersion, kind));
  }
  return ({ object }) => versions.get(object.apiVersion)?.get(object.kind) as ServedResource | ApplyFailure;
}

async function findKind(
  discovery: Discovery,
  apiVersion: string,
  kind: string,
): Promise<ServedResource | ApplyFailure> {
  try {
    return (await discovery.find(apiVersion, kind)) ?? failed("KindNotServed", notServed(apiVersion, kind));
  } catch (error) {
    return failed("ListFailed", `cannot learn which kinds ${apiVersion} has: ${messageOf(error)}`);
  }
}

function place(
  manifest: Manifest,
  resource: ServedResource,
  policy: PlacementPolicy,
  cache: DeclarationCache,
): Declared | ApplyFailure {
  const placement = policy.place(manifest.object, resource);
  if ("refusal" in placement) return failed("Refused", placement.refusal);

  const known = cache.get(manifest);
  if (known?.resource === resource && known.ref.namespace === placement.namespace) return known;
  try {
    const declared = policy.sharing
      ? declareShared(manifest, resource, placement.namespace, policy.sharing)
      : declare(manifest, resource, placement.namespace, policy.owner);
    cache.set(manifest, declared);
    return declared;
  } catch (error) {
    const problem = asProblem(error, "InvalidManifest");
    return failed(problem.reason, problem.message);
  }
}
