import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Values } from "../../channel/access.ts";
import type { References } from "../../channel/references.ts";
import type { Route } from "../../channel/route.ts";
import type { Selector } from "../../channel/source.ts";
import { type RenderSpec, renderSpecOf } from "../render/render-spec.ts";
import { annotation, selectorOf } from "../settings.ts";

/** What a Subscription takes from its Channel: which revision, and how to render it. */
export interface SourceSpec {
  readonly selector: Selector;
  readonly spec: RenderSpec;
}

export async function sourceSpecOf(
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
