import { parse } from "yaml";
import { type Secret, secrets } from "../../api/builtin.ts";
import type { InventoryOwner } from "../../api/inventory.ts";
import { describeRef, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { agentNamespace, hubSecretName } from "../../api/registration/keys.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import { describeFailures } from "../../apply/computed-objects.ts";
import { ensure } from "../../apply/ensure.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { controllerPolicy, pruneFreely } from "../../apply/policy.ts";
import { isFailure } from "../../apply/result.ts";
import { isNamespace } from "../../apply/rules/kinds.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Informer } from "../../kube/informer.ts";
import { remoteCluster } from "../../kube/remote-cluster.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { agentManifests, bootstrapManifest } from "./agent-manifests.ts";

/** What the agent on the cluster has stored so far. */
export interface AgentState {
  readonly agentId: string | undefined;
  readonly hasCertificate: boolean;
}

const agentSecret = { namespace: agentNamespace, name: hubSecretName };

function ownerOf(name: string): InventoryOwner {
  return { kind: "Agent", namespace: "", name };
}

/** A cluster that is being imported, as its admin kubeconfig reaches it. The inventory is kept on the hub. */
export class ImportTarget {
  /** The version of the Secret that it was made from. */
  readonly version: string | undefined;
  readonly #hub: Cluster;
  readonly #name: string;
  readonly #wake: () => void;
  readonly #remote: Cluster;
  readonly #pipeline: Pipeline;
  readonly #stored: Informer<Secret>;
  readonly #base: Manifest[];
  #set: AppliedSet | undefined;
  #declared: { bootstrap: string | undefined; manifests: Manifest[] } | undefined;

  constructor(hub: Cluster, name: string, secret: Secret, image: string, wake: () => void) {
    this.version = secret.metadata.resourceVersion;
    this.#hub = hub;
    this.#name = name;
    this.#wake = wake;
    this.#base = agentManifests(name, image);
    this.#remote = remoteCluster(hub, secret);
    this.#pipeline = new Pipeline(this.#remote);
    const selection = { namespace: agentNamespace, fieldSelector: `metadata.name=${agentSecret.name}` };
    this.#stored = this.#remote.watches.open(secrets, selection).informer;
    this.#stored.listen(wake);
  }

  /** Drops the record of what was applied. The objects stay, and a work may take them over. */
  static async forget({ client }: Cluster, name: string): Promise<void> {
    await (await Inventory.load(client, ownerOf(name))).discard();
  }

  /** Throws if the cluster already has an agent, registered under another name or with another hub than `server`. */
  async inspect(server: string): Promise<AgentState> {
    await this.#stored.ready();
    const data = this.#stored.get(agentSecret)?.data ?? {};
    const text = (key: string): string | undefined =>
      data[key] ? Buffer.from(data[key], "base64").toString() : undefined;
    const joinedAs = text("cluster-name") ?? this.#name;
    const joinedTo = serverIn(text("kubeconfig") ?? "") ?? server;
    if (joinedAs !== this.#name || joinedTo !== server.replace(/\/$/, "")) {
      const remedy = `to move it, remove its agent and the namespace ${agentNamespace} there`;
      throw new Problem(
        "AlreadyManaged",
        `the cluster already has an agent, as "${joinedAs}" of ${joinedTo}; ${remedy}`,
      );
    }
    return { agentId: text("agent-name"), hasCertificate: text("tls.crt") !== undefined };
  }

  /** Applies the agent, with a bootstrap kubeconfig or else without. Returns what is not healthy yet. */
  async apply(bootstrap: string | undefined, signal: AbortSignal): Promise<string | undefined> {
    const owner = ownerOf(this.#name);
    const isShared = ({ object }: Manifest): boolean => isNamespace(refOf(object));
    if (!this.#set) {
      await ensure(
        this.#remote,
        this.#base.filter(isShared).map(({ object }) => object),
        () => true,
      );
      this.#set = this.#pipeline.attach(owner, await Inventory.load(this.#hub.client, owner), this.#wake);
    }
    if (!this.#declared || this.#declared.bootstrap !== bootstrap) {
      const owned = this.#base.filter((manifest) => !isShared(manifest));
      this.#declared = { bootstrap, manifests: bootstrap ? [...owned, bootstrapManifest(bootstrap)] : owned };
    }
    const policy = controllerPolicy(owner, this.#remote.client);
    const result = await this.#set.sync({ manifests: this.#declared.manifests, policy, prune: pruneFreely }, signal);
    const failures = describeFailures(result);
    if (failures) throw new Problem("ApplyFailed", failures);
    for (const { ref, verdict } of result.outcomes) {
      if (!isFailure(verdict) && verdict.health.message) return `${describeRef(ref)}: ${verdict.health.message}`;
    }
    return undefined;
  }

  async close(): Promise<void> {
    this.#pipeline.stop();
    await this.#remote.close();
  }
}

/** The text comes from another cluster, so it is not loaded as a kubeconfig, which could read our files. */
function serverIn(kubeconfig: string): string | undefined {
  try {
    return parse(kubeconfig, { logLevel: "error" }).clusters[0].cluster.server.replace(/\/$/, "");
  } catch {
    return undefined;
  }
}
