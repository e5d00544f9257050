import { inventories } from "../api/inventory.ts";
import { type KubeObject, type Named, type ObjectRef, type Resource, type ResourceOf, refKey } from "../api/object.ts";
import { type JsonPatch, KubeClient, type WriteOptions } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { hasStatus } from "../kube/errors.ts";

/** What one object was, and what the writes of a dry run would make of it. */
export interface DryRunWrite {
  readonly ref: ObjectRef;
  readonly before: KubeObject | undefined;
  readonly after: KubeObject;
}

/** Lets the pipeline run for real against a server that stores nothing: each write is a dry run, or is not sent. */
export class DryRunClient extends KubeClient {
  override readonly isDryRun = true;
  /** By `refKey`. */
  readonly writes: Map<string, DryRunWrite>;

  constructor(connection: Connection, impersonating?: string, writes = new Map<string, DryRunWrite>()) {
    super(connection, impersonating);
    this.writes = writes;
  }

  override asServiceAccount(namespace: string, name: string): KubeClient {
    return new DryRunClient(this.connection, super.asServiceAccount(namespace, name).impersonating, this.writes);
  }

  override apply<T extends KubeObject>(resource: ResourceOf<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const dryRun = (): Promise<T> =>
      assumingNamespace(object, super.apply(resource, object, { ...options, dryRun: true, metadataOnly: false }));
    return options.dryRun ? dryRun() : this.#record(resource, object.metadata, dryRun);
  }

  override patch<T = KubeObject>(
    resource: ResourceOf<T>,
    target: Named,
    patch: JsonPatch | object,
    options: WriteOptions = {},
  ): Promise<T> {
    const dryRun = (): Promise<T> =>
      super.patch(resource, target, patch, { ...options, dryRun: true, metadataOnly: false });
    return options.dryRun ? dryRun() : this.#record(resource, target, dryRun);
  }

  override async create<T extends KubeObject>(
    resource: ResourceOf<T>,
    object: T,
    options: WriteOptions = {},
  ): Promise<T> {
    if (resource === inventories) return object;
    const dryRun = (): Promise<T> =>
      assumingNamespace(object, super.create(resource, object, { ...options, dryRun: true }));
    // A review has no name, and is not stored.
    return options.dryRun || !object.metadata?.name ? dryRun() : this.#record(resource, object.metadata, dryRun);
  }

  override async replace<T extends KubeObject>(_resource: ResourceOf<T>, object: T): Promise<T> {
    return object;
  }

  override async delete(): Promise<void> {}

  async #record<T>(resource: Resource, target: Named, write: () => Promise<T>): Promise<T> {
    const ref = { group: resource.group, kind: resource.kind, namespace: target.namespace ?? "", name: target.name };
    const before = await this.get<KubeObject>(resource, target);
    const after = await write();
    this.writes.set(refKey(ref), { ref, before, after: after as KubeObject });
    return after;
  }
}

/** The sync would have made the namespace first. */
function assumingNamespace<T>(object: T, write: Promise<T>): Promise<T> {
  return write.catch((error: unknown) => {
    if (hasStatus(error, 404) && error.details.kind === "namespaces") return object;
    throw error;
  });
}
