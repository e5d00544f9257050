import type { ObjectRef } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { SourcePosition } from "../source/position.ts";
import type { RenderTarget } from "../source/variants.ts";
import type { Rights } from "./trust.ts";

/** Whether some revision puts an object at exactly this identity: on that managed cluster if one is named, else on any. */
export type Declares = (ref: ObjectRef, cluster?: string) => boolean;

/** All that one Subscription may know of another: what it claims, or is about to. Nothing here changes the other. */
export interface Claims {
  /** As `namespace/name`. */
  readonly key: string;
  readonly subscription: Subscription;
  readonly rights: Rights;
  /** Ready for the newest revision that it knows of, which its stored status cannot show. */
  readonly isReady: boolean;
  /** Its objects are healthy on every cluster that can be reached. It means nothing unless it `isReady`. */
  readonly isHealthy: boolean;
  /** How far it has read its source. Absent while its Channel is invalid. */
  readonly position: SourcePosition | undefined;
  /** The revision that it enforced before the present one. */
  readonly previous: { readonly revision: string; readonly declares: Declares } | undefined;
  /** Waits a moment if it is in the middle of reading its source. */
  catchUp(): Promise<void>;
  /** Whether it declares an object now, for that managed cluster if one is named. While it cannot tell, it is taken to. */
  mayDeclare(ref: ObjectRef, cluster?: string): boolean;
  /** True only if `declaredAt` would be readable and have none of the objects. It reads nothing, and so may not know. */
  isKnownToLack(position: SourcePosition | undefined, refs: readonly ObjectRef[]): boolean;
  /**
   * What it will declare once it has read as far as `position`, on any of `clusters` if it delivers to those.
   * `isUnreadable` says that there may be more. `identities` lists all that `declares` may be true for.
   */
  declaredAt(
    position: SourcePosition | undefined,
    clusters: readonly RenderTarget[],
  ): Promise<{ declares: Declares; identities(): ObjectRef[]; isUnreadable: boolean }>;
  /** What it would have declared at an earlier revision of the same branch as `position`. */
  declaredBefore(position: SourcePosition | undefined, revision: string): Promise<Declares>;
  /** The curators that the commits from `revision` up to `position` tell to destroy their clusters. */
  destroysSince(position: SourcePosition | undefined, revision: string): Promise<ObjectRef[]>;
}

export function namespaceOf({ subscription }: Claims): string {
  return subscription.metadata.namespace ?? "";
}
