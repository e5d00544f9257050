import { annotations, labels } from "../../api/keys.ts";
import { shardLabel } from "../../api/shard.ts";
import type { Subscription } from "../../api/subscription.ts";
import { destinationOf } from "../settings.ts";

/** Everything beside the files that decides what a revision renders to. It is plain data, and is stored as JSON. */
export interface RenderSpec {
  readonly path: string;
  /** The managed cluster whose overrides apply, or `anyCluster`. Absent when rendering for this cluster. */
  readonly cluster?: string;
  readonly kubeVersion?: string;
  /** The kinds that the managed cluster serves, if its agent reports them. A stored spec never has this. */
  readonly apiVersions?: readonly string[];
  readonly unreadableApis?: readonly string[];
  /** Absent when rendering for no Subscription in particular. */
  readonly subscription?: {
    readonly name: string;
    readonly namespace: string;
    readonly labels: Record<string, string>;
    readonly annotations: Record<string, string>;
    readonly spec: Omit<Subscription["spec"], "placement" | "timewindow">;
  };
}

export const anyCluster = "/";

const renderAnnotations: readonly string[] = [
  annotations.reconcileOption,
  annotations.visibleNewest,
  annotations.substitute,
  annotations.valuesFiles,
  annotations.valuesFrom,
  annotations.targetNamespace,
  annotations.patches,
  annotations.subscriptionSet,
  annotations.sopsSecret,
];

export function renderSpecOf(subscription: Subscription): RenderSpec {
  const { metadata, spec } = subscription;
  const stated = metadata.annotations ?? {};
  const { placement: _placement, timewindow: _timewindow, ...renderSpec } = spec;
  const { [labels.pause]: _pause, [shardLabel]: _shard, ...ownLabels } = metadata.labels ?? {};
  return {
    // The legacy name wins here, as it does when OCM walks a repository.
    path: (stated[annotations.legacyGitPath] || stated[annotations.gitPath] || "").trim(),
    cluster: destinationOf(subscription) === "fleet" ? anyCluster : undefined,
    subscription: {
      name: metadata.name,
      namespace: metadata.namespace ?? "",
      labels: ownLabels,
      annotations: Object.fromEntries(Object.entries(stated).filter(([key]) => renderAnnotations.includes(key))),
      spec: renderSpec,
    },
  };
}
