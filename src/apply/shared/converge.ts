import { timestamp } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { type ApiError, hasStatus } from "../../kube/errors.ts";
import { pendingEntry } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import { type ApplyFailure, type ObjectVerdict, waiting } from "../result.ts";
import { healthy } from "../rules/health-checks.ts";
import { markOn } from "../rules/ownership.ts";
import { decideSharedConvergence } from "../rules/shared-convergence.ts";
import { explainFight } from "../sync/fight.ts";
import type { Observation } from "../sync/observation.ts";
import type { Pass } from "../sync/pass.ts";
import type { SharedDeclared, Sharing } from "./sharing.ts";
import { applyShared, bodyToSend, isForSubscription, needsWholeObject, setHeld } from "./write.ts";

const attempts = 5;
const states = { create: "created", update: "configured", repair: "repaired", claim: "adopted" } as const;

/** Brings one object in line for an owner that shares it. As for a sole owner, each write is conditional on what was seen. */
export async function convergeShared(
  pass: Pass,
  sharing: Sharing,
  declared: SharedDeclared,
  view: KindView,
  recentFailure: () => ApplyFailure | undefined,
): Promise<ObjectVerdict> {
  const { policy, inventory, retries, cluster } = pass;
  const { key, ref, resource, digest, strategy } = declared;
  const { holder } = sharing;
  // No mark says whom to tell of a change, so each holder follows its objects.
  pass.follow(key);
  let seen: Observation = { live: view.get(ref) };

  for (let conflicts = 0; ; ) {
    const { live, object } = seen;
    const entry = inventory.get(key);
    const step = decideSharedConvergence({ digest, mark: markOn(declared.body), strategy, holder, entry, live });
    if (step === "awaitDeletion") {
      retries.wakeAt(cluster.clock.now() + 5000);
      return waiting("Terminating", "it is being deleted, and waits for its finalizers");
    }
    if (step === "leaveFinished") return { state: "unchanged", health: healthy };
    if (step === "keep") {
      const { shared, health } = live as LiveObject;
      if (entry && entry.holders !== shared?.holders.length)
        inventory.set({ ...entry, holders: shared?.holders.length });
      return { state: "unchanged", health };
    }
    const failure = recentFailure();
    if (failure) return failure;
    if (step === "repair" && !retries.mayRepair(key, cluster.clock.now())) {
      return explainFight(pass, declared, live, {
        manager: strategy.manager,
        setting: isForSubscription(declared) ? annotations.ignoreFields : "the work's ignoreFields",
        bodyToSend: (current) => bodyToSend(pass, declared, current),
      });
    }

    await sharing.authorize(declared);
    try {
      if (!live || object || (step !== "claim" && !needsWholeObject(declared, live))) {
        const stored = await (step === "claim"
          ? setHeld(policy.client, resource, object as KubeObject, holder, { held: strategy.held, watched: true })
          : applyShared(pass, declared, holder, seen, view.metadataOnly));
        const { uid, shared, health } = view.assume(stored);
        // A claim writes no content, so whatever had drifted before it must still show.
        const fields = step === "claim" ? entry?.fields : shared?.fields[strategy.manager];
        const appliedAt = timestamp(cluster.clock.now());
        inventory.set({ ...pendingEntry(declared), uid, digest, fields, holders: shared?.holders.length, appliedAt });
        retries.succeed(key);
        if (step === "repair") retries.repaired(key, cluster.clock.now());
        return { state: states[step], health };
      }
    } catch (error) {
      if (!hasStatus(error, 409) || (object && isFieldConflict(error)) || ++conflicts === attempts) throw error;
    }
    const fresh = await policy.client.get<KubeObject>(resource, ref);
    seen = { live: fresh && view.summarize(fresh), object: fresh };
  }
}

function isFieldConflict({ details }: ApiError): boolean {
  return details.causes?.some(({ reason }) => reason === "FieldManagerConflict") ?? false;
}
