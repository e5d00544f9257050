import { timestamp } from "../../api/conditions.ts";
import { formatFieldPath } from "../../api/field-path.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { annotations, fieldManager } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { hasStatus } from "../../kube/errors.ts";
import { changedFields } from "../fields/diff.ts";
import { pendingEntry } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import { type ApplyFailure, failed, isFailure, type ObjectVerdict, type WriteState, waiting } from "../result.ts";
import type { ConvergenceStep } from "../rules/convergence.ts";
import { decideConvergence, deletesItself, digestWithoutLabels } from "../rules/convergence.ts";
import type { Declared } from "../rules/declaration.ts";
import { healthy } from "../rules/health-checks.ts";
import { isSubscriptionMark } from "../rules/ownership.ts";
import { namespaceSettingsOf, unlessShared } from "../rules/shared-namespace.ts";
import { explainFight } from "./fight.ts";
import { awaitDeletion } from "./lingering.ts";
import type { Observation } from "./observation.ts";
import type { Pass } from "./pass.ts";
import { bodyToSend, needsWholeObject, writeObject } from "./write.ts";

const attempts = 5;

/** Brings one object in line for its only owner. */
export class Convergence {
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
    const isKnown =
      cached?.owner === pass.policy.owner ||
      (cached?.namespaceSettings && cached.uid === pass.inventory.get(declared.key)?.uid);
    const isHidden = pass.policy.client.impersonating && !isKnown;
    this.#seen = { live: isHidden ? undefined : cached };
  }

  async run(): Promise<ObjectVerdict> {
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
  async #perform(step: ConvergenceStep, entry: InventoryEntry | undefined): Promise<ObjectVerdict | undefined> {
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
      case "awaitDeletion": {
        const { reason, message } = awaitDeletion(this.#pass, this.#declared.ref, live);
        return waiting(reason, message);
      }
    }
  }

  #keep(entry: InventoryEntry, { health }: LiveObject): ObjectVerdict {
    const { file } = this.#declared.origin;
    const failure = failureToRemember(this.#declared, health);
    if (entry.file !== file || entry.failure !== failure) this.#pass.inventory.set({ ...entry, file, failure });
    return { state: "unchanged", health };
  }

  async #repair(): Promise<ObjectVerdict | undefined> {
    const { retries, cluster } = this.#pass;
    const { key } = this.#declared;
    if (!retries.mayRepair(key, cluster.clock.now())) {
      return explainFight(this.#pass, this.#declared, this.#seen.live, {
        manager: fieldManager,
        setting: annotations.ignoreFields,
        bodyToSend: (object) => bodyToSend(this.#pass, this.#declared, object),
      });
    }
    const verdict = await this.#write("repaired");
    if (verdict?.state === "repaired") retries.repaired(key, cluster.clock.now());
    return verdict;
  }

  async #takeOver(live: LiveObject): Promise<ObjectVerdict | undefined> {
    const { policy, inventory, retries, cluster } = this.#pass;
    this.#pass.follow(this.#declared.key);
    const claimed = await policy.refuseTakeover(this.#declared, live);
    if (!claimed && !live.deleting) return this.#write("adopted");
    const refusal = claimed && this.#unlessShared(claimed, live);
    if (!refusal && !live.deleting) return this.#share(live);

    inventory.set(pendingEntry(this.#declared));
    // An object without our label is not watched, so only looking again shows that it has gone.
    if (!this.#view.get(this.#declared.ref)) retries.wakeAt(cluster.clock.now() + (refusal ? 30_000 : 2000));
    return refusal
      ? failed("Conflict", refusal)
      : waiting("Terminating", "an older object of this name is being deleted");
  }

  #unlessShared(refusal: string, { owner, namespaceSettings }: LiveObject): string | undefined {
    const { policy } = this.#pass;
    if (!owner || !isSubscriptionMark(owner) || !isSubscriptionMark(policy.owner)) return refusal;
    return unlessShared(
      refusal,
      { settings: namespaceSettingsOf(this.#declared.body), inherited: policy.labelsOf?.(policy.owner) },
      { settings: namespaceSettings, inherited: policy.labelsOf?.(owner) },
    );
  }

  #share({ uid, health }: LiveObject): ObjectVerdict {
    const { inventory } = this.#pass;
    const entry = { ...pendingEntry(this.#declared), uid, digest: this.#declared.digest };
    const known = inventory.get(this.#declared.key);
    if (known?.uid !== uid || known.digest !== entry.digest) inventory.set(entry);
    return { state: "unchanged", health, isShared: true };
  }

  /** A dry run tells real drift from a field that merely changed hands, and names the fields. */
  async #reportChanged(live: LiveObject): Promise<ObjectVerdict | undefined> {
    const { driftChecks } = this.#pass;
    const { key, digest } = this.#declared;
    const state = `${digest} ${live.resourceVersion}`;
    this.#pass.follow(key);
    const known = driftChecks.get(key);
    // The object is as it was, but its health rule may not be.
    if (known?.state === state)
      return isFailure(known.verdict) ? known.verdict : { ...known.verdict, health: live.health };
    if (!this.#seen.object) return undefined;

    const wanted = await writeObject(this.#pass, this.#declared, this.#seen, { dryRun: true });
    const fields = changedFields(this.#seen.object, wanted).map(({ path }) => formatFieldPath(path));
    const message = `${firstFew(fields, 5, ", ")} changed${live.lastEditor ? `, last by "${live.lastEditor}"` : ""}`;
    const { health } = live;
    const verdict: ObjectVerdict =
      fields.length > 0 ? { state: "drifted", health, message } : { state: "unchanged", health };
    driftChecks.set(key, { state, verdict });
    return verdict;
  }

  async #write(state: WriteState): Promise<ObjectVerdict | undefined> {
    const { inventory, retries, driftChecks, cluster } = this.#pass;
    const declared = this.#declared;
    const { live, object } = this.#seen;
    if (live && !object && needsWholeObject(declared, live)) return undefined;

    const before = state === "repaired" ? object : undefined;
    const metadataOnly = this.#view.metadataOnly && !before;
    const stored = await writeObject(this.#pass, declared, this.#seen, { metadataOnly });
    const { uid, fields, health } = this.#view.assume(stored);
    inventory.set({
      ...pendingEntry(declared),
      uid,
      fields,
      digest: declared.digest,
      essence: digestWithoutLabels(declared),
      failure: failureToRemember(declared, health),
      appliedAt: timestamp(cluster.clock.now()),
    });
    retries.succeed(declared.key);
    driftChecks.delete(declared.key);
    // A controller has taken a field that is left to it, or stored a default. Noting that repairs nothing.
    const isReclaimed = before && changedFields(before, stored).length === 0;
    return { state: isReclaimed ? "unchanged" : state, health };
  }

  async #reread(): Promise<void> {
    const object = await this.#pass.policy.client.get<KubeObject>(this.#declared.resource, this.#declared.ref);
    this.#seen = { live: object && this.#view.summarize(object), object };
    this.#isFresh = true;
  }
}

const missing: ObjectVerdict = {
  state: "drifted",
  health: { state: "Failed", message: "it is missing" },
  message: `it was deleted; to create it again, change the annotation ${annotations.manualRefreshTime}`,
};

/** Once a Job has deleted itself, only the inventory knows that it failed. */
function failureToRemember(declared: Declared, health: LiveObject["health"]): string | undefined {
  return health.state === "Failed" && deletesItself(declared) ? health.message : undefined;
}

function finished(failure: string | undefined): ObjectVerdict {
  const health = failure ? ({ state: "Failed", message: failure } as const) : healthy;
  return { state: "unchanged", health, message: "it has run and deleted itself" };
}
