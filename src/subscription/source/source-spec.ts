import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Values } from "../../channel/access.ts";
import { isObjectId } from "../../channel/git/refs.ts";
import type { References } from "../../channel/references.ts";
import type { Route } from "../../channel/route.ts";
import type { Selector } from "../../channel/source.ts";
import { promotionSettingsOf } from "../promotion/settings.ts";
import { type RenderSpec, renderSpecOf } from "../render/render-spec.ts";
import { annotation, invalidAnnotation, selectorOf } from "../settings.ts";
import { isPinnable, isRolledBack, ownPinOf } from "./pin.ts";

/** What a Subscription takes from its Channel: which revision, and how to render it. */
export interface SourceSpec {
  readonly selector: Selector;
  readonly spec: RenderSpec;
  /** Present if promotion chooses the revision. While the first is awaited there is none, whatever the selector gives. */
  readonly promotion?: "promoted" | "awaited";
}

export async function sourceSpecOf(
  subscription: Subscription,
  type: Route["type"],
  references: Pick<References, "configMap">,
): Promise<SourceSpec> {
  const isPromoted = promotionSettingsOf(subscription) !== undefined;
  const stated = await statedSourceSpec(subscription, type, references);
  const isPinned = annotation(subscription, annotations.pinnedRevision) !== undefined;
  if (!isPinned && (!isPromoted || isFixed(subscription, stated.selector, type))) return stated;
  const key = isPinned ? annotations.pinnedRevision : annotations.promotedRevision;
  const revision = annotation(subscription, key);
  if (!revision) return { ...stated, promotion: "awaited" };
  if (!isPinnable(revision) || isObjectId(revision) !== (type === "Git"))
    throw invalidAnnotation(key, "a whole revision of this Channel, as status.revision gives it; remove it");
  const selector = selectorFor(revision, type, stated.selector);
  return { ...stated, selector, ...(!isPinned && { promotion: "promoted" }) };
}

/** A pin that means nothing for this type of source must not send a promoted Subscription to the newest revision. */
function isFixed(subscription: Subscription, { commit, artifact, charts }: Selector, type: Route["type"]): boolean {
  if (!ownPinOf(subscription)) return false;
  if (type !== "HelmRepo") return Boolean(type === "Git" ? commit : artifact?.digest);
  return Boolean(charts?.digest || (isRolledBack(subscription) && charts?.version));
}

/** A registry serves one target, so it needs the digest beside the revision. */
function selectorFor(revision: string, type: Route["type"], { charts }: Selector): Selector {
  if (type === "Git") return { commit: revision };
  const digest = /sha256:\w+$/.exec(revision)?.[0];
  return { revision, artifact: { digest }, charts: { name: charts?.name, digest } };
}

async function statedSourceSpec(
  subscription: Subscription,
  type: Route["type"],
  references: Pick<References, "configMap">,
): Promise<SourceSpec> {
  if (type === "HelmRepo") return chartSourceSpec(subscription);
  const selector = selectorOf(subscription);
  const renderSpec = renderSpecOf(withoutFilterRef(subscription));
  const isStated = renderSpec.path && Object.values(selector).some(Boolean);
  const fallback = isStated ? {} : await filterValues(subscription, references);
  return {
    selector: { ...selector, branch: selector.branch ?? (fallback.branch?.trim() || undefined) },
    spec: { ...renderSpec, path: renderSpec.path || (fallback.path?.trim() ?? "") },
  };
}

/** What the reference says goes into the RenderSpec, which must stand by itself. */
function withoutFilterRef(subscription: Subscription): Subscription {
  const { packageFilter: filter } = subscription.spec;
  const packageFilter = filter && { ...filter, filterRef: undefined };
  return { ...subscription, spec: { ...subscription.spec, packageFilter } };
}

/** Without its ConfigMap a Subscription would take the whole of the default branch, so that is an error. */
async function filterValues(
  { metadata, spec }: Subscription,
  references: Pick<References, "configMap">,
): Promise<Values> {
  const name = spec.packageFilter?.filterRef?.name;
  const values = name ? await references.configMap(metadata.namespace ?? "", name) : {};
  if (values) return values;
  const what = `spec.packageFilter.filterRef names the ConfigMap "${name}", which is not in this namespace`;
  throw new Problem("InvalidSubscription", `${what}; create it, or remove the field`);
}

/** Here the name and the filter choose charts, so they must not be held against the objects of those charts too. */
function chartSourceSpec(subscription: Subscription): SourceSpec {
  const { name, packageFilter: filter, ...spec } = subscription.spec;
  const charts = {
    name: name?.trim() || undefined,
    version: filter?.version?.trim() || undefined,
    digest: annotation(subscription, annotations.ociDigest) ?? (filter?.annotations?.digest?.trim() || undefined),
    keywords: filter?.labelSelector,
  };
  return { selector: { charts }, spec: { ...renderSpecOf({ ...subscription, spec }), path: "" } };
}
