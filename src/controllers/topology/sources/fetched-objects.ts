import { describeRef, type KubeObject, refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { topologyLabels } from "../../../api/topology/keys.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import type { ServedResource } from "../../../kube/discovery.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { suffixOf } from "../decision/names.ts";
import type { Reference } from "../decision/references.ts";
import type { PlanSource } from "./listed-objects.ts";
import type { KindChoice } from "./observe.ts";

/** Reads from the API server, each thing once. */
export class FetchedObjects implements PlanSource {
  readonly #cluster: Cluster;
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get(ref: Reference): Promise<KubeObject | undefined> {
    return this.#once(`get ${ref.version} ${refKey(ref)}`, async () => {
      const resource = await this.#resource(ref);
      if (!resource) return undefined;
      return this.#cluster.client.get<KubeObject>(resource, ref).catch((error: unknown) => {
        // The only Secret is the empty shim, which is no reason to need the right to read Secrets.
        if (ref.kind === "Secret" && hasStatus(error, 403)) return undefined;
        throw error;
      });
    });
  }

  byCluster(type: KindChoice, namespace: string, clusterName: string): Promise<KubeObject[]> {
    return this.#list(type, namespace, `${topologyLabels.clusterName}=${clusterName}`);
  }

  async all(type: KindChoice, namespaces: readonly string[]): Promise<KubeObject[]> {
    try {
      return await this.#list(type);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      return (await Promise.all(namespaces.map((namespace) => this.#list(type, namespace)))).flat();
    }
  }

  /** A dry run under another name, since an existing template may not be edited. */
  async withServerDefaults(object: KubeObject): Promise<KubeObject> {
    const resource = await this.#cluster.discovery.find(object.apiVersion, object.kind);
    if (!resource) return object;
    const { apiVersion, kind, spec } = object;
    const metadata = { name: `plan-${suffixOf(object)}`, namespace: object.metadata.namespace };
    try {
      const stored = await this.#cluster.client.create(
        resource,
        { apiVersion, kind, metadata, spec },
        { dryRun: true },
      );
      return { ...object, spec: stored.spec };
    } catch (error) {
      if (hasStatus(error, 403, 404)) return object;
      if (!hasStatus(error, 400, 422)) throw error;
      // For display only: the server names the dry run's object, which the user has never seen.
      const why = error.message.replaceAll(metadata.name, object.metadata.name);
      throw new Problem("InvalidTemplate", `the API server would refuse ${describeRef(refOf(object))}: ${why}`);
    }
  }

  #list(type: KindChoice, namespace?: string, labelSelector?: string): Promise<KubeObject[]> {
    return this.#once(JSON.stringify([type.group, type.kind, type.version, namespace, labelSelector]), async () => {
      const resource = await this.#resource(type);
      return resource ? this.#cluster.client.list<KubeObject>(resource, { namespace, labelSelector }) : [];
    });
  }

  #resource({ group, kind, version }: KindChoice): Promise<ServedResource | undefined> {
    return this.#once(`kind ${group} ${kind} ${version}`, () =>
      this.#cluster.discovery.findAnyVersion(group, kind, version),
    );
  }

  #once<T>(question: string, ask: () => Promise<T>): Promise<T> {
    if (!this.#answers.has(question)) this.#answers.set(question, ask());
    return this.#answers.get(question) as Promise<T>;
  }
}
