import { type Secret, secrets, signingRequests } from "../../api/builtin.ts";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import { howToAllow, importAnnotations, importUnderWay } from "../../api/provisioning/import.ts";
import { refuseClusterName } from "../../api/registration/identity.ts";
import { requestSelector } from "../../api/registration/join-request.ts";
import { clusterLabels } from "../../api/registration/keys.ts";
import { clusterCondition, type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { BootstrapAccounts } from "./bootstrap-accounts.ts";
import { decideImport, decideWithoutTrust, type ImportDecision, notImported } from "./decide.ts";
import { type ImportSource, ImportSources } from "./sources.ts";
import { ImportTarget } from "./target.ts";
import { ImportTrust } from "./trust.ts";

export interface ImportOptions {
  readonly trustedNamespaces: readonly string[];
  /** Throws a Problem that names the flag, if one is lacking. Only a hub that has something to import needs them. */
  agentSettings(): AgentSettings;
}

export interface AgentSettings {
  readonly image: string;
  /** The hub's API server, as agents reach it. */
  readonly server: string;
  bootstrapKubeconfig(token: string): string;
}

/** Secrets are not watched, so that the hub holds no cluster's credentials for longer than its import. */
const secretCheck = { whileAbsent: 10_000, whileImporting: 60_000 };

/**
 * Installs the agent on provisioned clusters, and approves its certificate. Afterwards the hub never calls the cluster
 * again.
 */
export class ImportController extends LoopController {
  readonly #options: ImportOptions;
  readonly #clusters: Informer<ManagedCluster>;
  readonly #sources: ImportSources;
  readonly #trust: ImportTrust;
  readonly #accounts: BootstrapAccounts;
  readonly #targets = new Map<string, ImportTarget>();
  /** The clusters that may have an account or an inventory to remove. */
  readonly #inProgress = new Set<string>();
  /** A new connection's first events must not cut short the wait after a failure. */
  readonly #failing = new Set<string>();

  constructor(hub: Cluster, pipeline: Pipeline, options: ImportOptions) {
    super(hub, "import");
    this.#options = options;
    this.#clusters = this.loop.watchPrimary(managedClusters);
    this.#sources = new ImportSources(hub, (name) => this.loop.add(name));
    this.#trust = new ImportTrust(hub.client, options.trustedNamespaces);
    this.#accounts = new BootstrapAccounts(hub, pipeline, (name) => {
      this.#inProgress.add(name);
      this.loop.add(name);
    });
    this.loop.watch(
      signingRequests,
      (before, after) => {
        const name = (after ?? before)?.metadata.labels?.[clusterLabels.clusterName] ?? "";
        return this.#inProgress.has(name) ? [name] : [];
      },
      { labelSelector: requestSelector() },
    );
  }

  override async stop(): Promise<void> {
    // Closing a connection ends the wait for a cluster that does not answer.
    const disconnect = (): Promise<unknown> =>
      Promise.all([...this.#targets.keys()].map((name) => this.#disconnect(name)));
    await Promise.all([super.stop(), disconnect()]);
    await Promise.all([disconnect(), this.#sources.stop()]);
  }

  protected override started(): Promise<void> {
    return this.#accounts.wakeRecorded();
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const cluster = this.#clusters.get(name);
    const decision: ImportDecision = cluster ? await this.#decide(cluster) : { action: "idle" };
    if (!cluster || decision.action === "idle") {
      this.#failing.delete(name);
      await this.#finish(name, signal);
      if (decision.action === "idle" && decision.condition) await this.#report(name, decision.condition);
      return undefined;
    }
    try {
      const nextAt = await this.#import(cluster, decision.source, decision.secret, signal);
      return this.#failing.delete(name) ? this.cluster.clock.now() : nextAt;
    } catch (error) {
      if (signal.aborted || hasStatus(error, 409)) throw error;
      this.#failing.add(name);
      await this.#disconnect(name);
      const { reason, message } = asProblem(error, error instanceof ConnectionError ? "Unreachable" : "ImportFailed");
      await this.#report(name, notImported(reason, message));
      throw error;
    }
  }

  async #decide(cluster: ManagedCluster): Promise<ImportDecision> {
    const { name } = cluster.metadata;
    if (refuseClusterName(name)) return { action: "idle" };
    await this.#sources.ready();
    const sources = this.#sources.named(name);
    const settled = decideWithoutTrust(cluster, sources);
    if (settled) return settled;
    const allowed: ImportSource[] = [];
    for (const source of sources) if (await this.#trust.allowsSource(cluster, source)) allowed.push(source);
    return decideImport(cluster, sources, allowed);
  }

  async #import(
    cluster: ManagedCluster,
    source: ImportSource,
    secretName: string,
    signal: AbortSignal,
  ): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const { name } = cluster.metadata;
    const settings = this.#options.agentSettings();
    const wanted = { namespace: source.namespace, name: secretName };
    const secret = await client.get(secrets, wanted);
    if (!secret) {
      await this.#finish(name, signal);
      await this.#report(
        name,
        notImported("WaitingForProvisioning", `The Secret ${fullName(wanted)} does not exist yet.`),
      );
      return clock.now() + secretCheck.whileAbsent;
    }
    if (!this.#trust.allowsSecret(cluster, secret)) {
      throw new Problem(
        "NotAllowed",
        `a tenant's Subscription wrote the Secret ${fullName(wanted)}; ${howToAllow(name)}`,
      );
    }

    const target = await this.#connect(name, secret, settings.image, signal);
    const agent = await target.inspect(settings.server);
    this.#inProgress.add(name);
    // The conditions alone could be those of an earlier cluster of this name.
    const hasJoined = (["joined", "available"] as const).every(
      (which) => clusterCondition(cluster, which)?.status === "True",
    );
    if (agent.hasCertificate && hasJoined) {
      await target.apply(undefined, signal);
      await this.#finish(name, signal);
      return this.#record(cluster, source.uid);
    }

    await this.#record(cluster, importUnderWay);
    const bootstrap = await this.#accounts.issue(name, signal);
    if (!bootstrap) return clock.now() + 1000;
    const unhealthy = await target.apply(settings.bootstrapKubeconfig(bootstrap.token), signal);
    await this.#accounts.reviewRequests(name, bootstrap, agent.agentId);
    const awaited = agent.agentId ? `to join ${settings.server}` : "to start";
    await this.#report(
      name,
      notImported("Importing", `Waiting for the agent ${awaited}${unhealthy ? `; ${unhealthy}` : "."}`),
    );
    return clock.now() + secretCheck.whileImporting;
  }

  async #connect(name: string, secret: Secret, image: string, signal: AbortSignal): Promise<ImportTarget> {
    const known = this.#targets.get(name);
    if (known && known.version === secret.metadata.resourceVersion) return known;
    await this.#disconnect(name);
    signal.throwIfAborted();
    const target = new ImportTarget(this.cluster, name, secret, image, () => {
      if (!this.#failing.has(name)) this.loop.add(name);
    });
    this.#targets.set(name, target);
    return target;
  }

  async #disconnect(name: string): Promise<void> {
    const target = this.#targets.get(name);
    this.#targets.delete(name);
    await target?.close();
  }

  async #finish(name: string, signal: AbortSignal): Promise<void> {
    await this.#disconnect(name);
    if (!this.#inProgress.has(name)) return;
    await ImportTarget.forget(this.cluster, name);
    await this.#accounts.revoke(name, signal);
    this.#inProgress.delete(name);
  }

  /** In an annotation and not in the status, which the cluster's agent may write. */
  async #record({ metadata }: ManagedCluster, value: string): Promise<undefined> {
    if (metadata.annotations?.[importAnnotations.imported] === value) return;
    const patch = { metadata: { uid: metadata.uid, annotations: { [importAnnotations.imported]: value } } };
    this.#clusters.assume(
      await this.cluster.client.patch(managedClusters, metadata, patch, { manager: "fleetsync-import" }),
    );
  }

  async #report(name: string, condition: ConditionUpdate): Promise<void> {
    const cluster = this.#clusters.get(name);
    const kind = { resource: managedClusters, cache: this.#clusters };
    if (cluster) await updateStatus(this.cluster, kind, cluster, { conditions: [condition] });
  }
}
