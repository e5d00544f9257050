import { timestamp } from "../../api/conditions.ts";
import { formatFieldPath } from "../../api/field-path.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import { changedFields } from "../fields/diff.ts";
import { pendingEntry } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import { type ApplyFailure, failed, type Verdict, type WriteState, waiting } from "../result.ts";
import type { ConvergenceStep } from "../rules/convergence.ts";
import { decideConvergence, deletesItself, digestWithoutLabels } from "../rules/convergence.ts";
import type { Declared } from "../rules/declaration.ts";
import { healthy } from "../rules/health-checks.ts";
import { declaresTopology } from "../rules/topology-defaults.ts";
import { convergeShared } from "../shared/converge.ts";
import type { SharedDeclared } from "../shared/sharing.ts";
import type { Pass } from "./pass.ts";
import { explainFieldConflict, explainRejection } from "./rejection.ts";
import { needsWholeObject, type Observation, writeObject } from "./write.ts";

const attempts = 5;

/**
 * Brings one object in line with its declaration. It decides from the cache and makes each write conditional on
 * what it saw, so a stale cache costs a second read and never a wrong write. Only a lost connection throws.
 */
export async function converge(pass: Pass, declared: Declared): Promise<Verdict> {
  const { retries, cluster } = pass;
  const { key, resource } = declared;
  let view: KindView;
  try {
    view = await pass.view(resource);
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    retries.wakeAt(cluster.clock.now() + 5000);
    return failed("ListFailed", `cannot list ${resource.plural}: ${messageOf(error)}`);
  }

  try {
    const { sharing } = pass.policy;
    const recentFailure = (): ApplyFailure | undefined =>
      retries.recentFailure(key, attemptOf(declared, view), cluster.clock.now());
    return await (sharing
      ? convergeShared(pass, sharing, declared as SharedDeclared, view, recentFailure)
      : new Convergence(pass, declared, view, recentFailure).run());
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    if (hasStatus(error, 404)) cluster.discovery.forget(resource.group);
    const failure = explainRejection(error, declared);
    retries.fail(key, attemptOf(declared, view), failure, cluster.clock.now());
    return failure;
  }
}

/** A failure is worth retrying at once when the declaration is new, or the object in its way has been replaced. */
function attemptOf(declared: Declared, view: KindView): string {
  return `${declared.digest} ${view.get(declared.ref)?.uid}`;
}

class Convergence {
  readonly #pass: Pass;
  readonly #declared: Declared;
  readonly #view: KindView;
  readonly #recentFailure: () => ApplyFailure | undefined;
  #seen: Observation;
  #isFresh = false;

  constructor(pass: Pass, declared: Declared, view: KindView, recentFailure: () => ApplyFailure | undefined) {
    this.#recentFailure = recentFailure;
    this.#pass = pass;
    this.#declared = declared;
    this.#view = view;
    const cached = view.get(declared.ref);
    // The cache is filled with our rights. An account learns of others' objects only by its own.
    const isHidden = pass.policy.client.impersonating && cached?.owner !== pass.policy.owner;
    this.#seen = { live: isHidden ? undefined : cached };
  }

  async run(): Promise<Verdict> {
    const { policy, inventory, requested } = this.#pass;
    const declared = this.#declared;
    for (let conflicts = 0; ; ) {
      const entry = inventory.get(declared.key);
      const step = decideConvergence({
        declared,
        entry,
        live: this.#seen.live,
        owner: policy.owner,
        drift: policy.drift,
        requested,
      });
      const isSettled = step === "keep" || step === "awaitDeletion";
      const failure = !isSettled && this.#recentFailure();
      if (failure) return failure;
      try {
        const verdict = await this.#perform(step, entry);
        if (verdict) return verdict;
      } catch (error) {
        if (!hasStatus(error, 409) || ++conflicts === attempts) throw error;
      }
      await this.#reread();
    }
  }

  /** Undefined means that the step needs the object to be read from the server first. */
  async #perform(step: ConvergenceStep, entry: InventoryEntry | undefined): Promise<Verdict | undefined> {
    const live = this.#seen.live as LiveObject;
    switch (step) {
      case "keep":
        return this.#keep(entry as InventoryEntry, live);
      case "create":
        return this.#write("created");
      case "update":
        return this.#write(live.appliedByUs ? "configured" : "adopted");
      case "repair":
        return this.#repair();
      case "takeOver":
        return this.#takeOver(live);
      case "reportChanged":
        return this.#reportChanged(live);
      case "reportMissing":
        return this.#isFresh ? missing : undefined;
      case "leaveFinished":
        return this.#isFresh ? finished(entry?.failure) : undefined;
      case "awaitDeletion":
        return waiting("Terminating", "it is being deleted, and waits for its finalizers");
    }
  }

  #keep(entry: InventoryEntry, { health }: LiveObject): Verdict {
    const { file } = this.#declared.origin;
    const failure = health.state === "Failed" && deletesItself(this.#declared) ? health.message : undefined;
    if (entry.file !== file || entry.failure !== failure) this.#pass.inventory.set({ ...entry, file, failure });
    return { state: "unchanged", health };
  }

  async #repair(): Promise<Verdict | undefined> {
    const { retries, cluster } = this.#pass;
    const { key } = this.#declared;
    if (!retries.mayRepair(key, cluster.clock.now()))
      return explainFieldConflict(this.#seen.live, annotations.ignoreFields);
    const verdict = await this.#write("repaired");
    if (verdict) retries.repaired(key, cluster.clock.now());
    return verdict;
  }

  async #takeOver(live: LiveObject): Promise<Verdict | undefined> {
    const { policy, inventory, retries, cluster } = this.#pass;
    this.#pass.follow(this.#declared.key);
    const refusal = await policy.refuseTakeover(this.#declared, live);
    if (!refusal && !live.deleting) return this.#write("adopted");

    inventory.set(pendingEntry(this.#declared));
    // An object without our label is not watched, so only looking again shows that it has gone.
    if (!this.#view.get(this.#declared.ref)) retries.wakeAt(cluster.clock.now() + (refusal ? 30_000 : 2000));
    return refusal
      ? failed("Conflict", refusal)
      : waiting("Terminating", "an older object of this name is being deleted");
  }

  /** A dry run tells real drift from a field that merely changed hands, and names the fields. */
  async #reportChanged(live: LiveObject): Promise<Verdict | undefined> {
    const { policy, driftChecks } = this.#pass;
    const { key, digest } = this.#declared;
    const state = `${digest} ${live.resourceVersion}`;
    this.#pass.follow(key);
    if (driftChecks.get(key)?.state === state) return driftChecks.get(key)?.verdict;
    if (!this.#seen.object) return undefined;

    const wanted = await writeObject(policy.client, this.#declared, this.#seen, { dryRun: true });
    const fields = changedFields(this.#seen.object, wanted).map(({ path }) => formatFieldPath(path));
    const message = `${firstFew(fields, 5, ", ")} changed${live.lastEditor ? `, last by "${live.lastEditor}"` : ""}`;
    const { health } = live;
    const verdict: Verdict = fields.length > 0 ? { state: "drifted", health, message } : { state: "unchanged", health };
    driftChecks.set(key, { state, verdict });
    return verdict;
  }

  async #write(state: WriteState): Promise<Verdict | undefined> {
    const { policy, inventory, retries, driftChecks, cluster } = this.#pass;
    const declared = this.#declared;
    const { live, object } = this.#seen;
    if (live && !object && needsWholeObject(declared, live)) return undefined;

    const stored = await writeObject(policy.client, declared, this.#seen, { metadataOnly: this.#view.metadataOnly });
    const { uid, fields, health } = this.#view.assume(stored);
    inventory.set({
      ...pendingEntry(declared),
      uid,
      fields,
      digest: declared.digest,
      essence: digestWithoutLabels(declared),
      appliedAt: timestamp(cluster.clock.now()),
    });
    retries.succeed(declared.key);
    driftChecks.delete(declared.key);
    // A topology controller that stores a default takes the field from us. Taking it back as it is repairs nothing.
    const isReclaimed =
      state === "repaired" && object && declaresTopology(object) && changedFields(object, stored).length === 0;
    return { state: isReclaimed ? "unchanged" : state, health };
  }

  async #reread(): Promise<void> {
    const object = await this.#pass.policy.client.get<KubeObject>(this.#declared.resource, this.#declared.ref);
    this.#seen = { live: object && this.#view.summarize(object), object };
    this.#isFresh = true;
  }
}

const missing: Verdict = {
  state: "drifted",
  health: { state: "Failed", message: "it is missing" },
  message: `it was deleted; to create it again, change the annotation ${annotations.manualRefreshTime}`,
};

function finished(failure: string | undefined): Verdict {
  const health = failure ? ({ state: "Failed", message: failure } as const) : healthy;
  return { state: "unchanged", health, message: "it has run and deleted itself" };
}
