import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { refKey } from "../../api/object.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { bodyOf, type Declared } from "../rules/declaration.ts";
import { stageOf } from "../rules/kinds.ts";
import type { Sharing } from "./sharing.ts";

/** A work's author orders and hands off fields by the work's own means, so the annotations for that are passed on unread. */
export function declareShared(
  { object, origin }: Manifest,
  resource: ServedResource,
  namespace: string,
  sharing: Sharing,
): Declared {
  const ref = { group: resource.group, kind: resource.kind, namespace, name: object.metadata.name };
  const handling = sharing.strategyOf(ref, resource);
  // OCM's hub marks the Subscriptions that it ships, and its controller on the managed cluster reads those marks.
  const marks = Object.entries(object.metadata.annotations ?? {}).filter(
    ([key]) => key === annotations.hostingSubscription || key === annotations.clusterAdmin,
  );
  const body = bodyOf(object, resource, namespace, Object.fromEntries(marks));
  const digest = digestOf([
    body,
    handling.mode,
    handling.manager,
    handling.force,
    handling.held,
    handling.leftToOthers?.id,
  ]);
  return {
    key: refKey(ref),
    ref,
    resource,
    body,
    digest,
    origin,
    wave: 0,
    stage: stageOf(ref),
    option: "merge",
    handling,
  };
}
