import { timestamp } from "../../api/conditions.ts";
import type { KubeObject } from "../../api/object.ts";
import { type ApiError, hasStatus } from "../../kube/errors.ts";
import { pendingEntry } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { LiveObject } from "../live/live-object.ts";
import { type ApplyFailure, type Verdict, waiting } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import type { Pass } from "../sync/pass.ts";
import { explainFight } from "../sync/rejection.ts";
import type { Observation } from "../sync/write.ts";
import { decideShared } from "./decide.ts";
import type { Sharing, UpdateStrategy } from "./sharing.ts";
import { applyShared, needsWholeObject, setHeld } from "./write.ts";

const attempts = 5;
const states = { create: "created", update: "configured", repair: "repaired", claim: "adopted" } as const;

/** Brings one object in line for an owner that shares it. As for a sole owner, each write is conditional on what was seen. */
export async function convergeShared(
  pass: Pass,
  sharing: Sharing,
  declared: Declared,
  view: KindView,
  standingFailure: () => ApplyFailure | undefined,
): Promise<Verdict> {
  const { policy, inventory, retries, cluster } = pass;
  const { key, ref, resource, digest } = declared;
  const { holder } = sharing;
  const handling = declared.handling as UpdateStrategy;
  // No mark says whom to tell of a change, so each holder follows its objects.
  pass.follow(key);
  let seen: Observation = { live: view.get(ref) };

  for (let conflicts = 0; ; ) {
    const { live, object } = seen;
    const entry = inventory.get(key);
    const step = decideShared({ digest, handling, holder, entry, live });
    if (step === "awaitDeletion") {
      retries.wakeAt(cluster.clock.now() + 5000);
      return waiting("Terminating", "it is being deleted, and waits for its finalizers");
    }
    if (step === "keep") {
      const { shares, health } = live as LiveObject;
      if (entry && entry.holders !== shares?.holders.length)
        inventory.set({ ...entry, holders: shares?.holders.length });
      return { state: "unchanged", health };
    }
    const standing = standingFailure();
    if (standing) return standing;
    if (step === "repair" && !retries.mayRepair(key, cluster.clock.now()))
      return explainFight(live, "the work's ignoreFields");

    await sharing.authorize(declared);
    try {
      if (!live || object || (step !== "claim" && !needsWholeObject(handling, live))) {
        const stored = await (step === "claim"
          ? setHeld(policy.client, resource, object as KubeObject, holder, { held: handling.held, watched: true })
          : applyShared(policy.client, declared, handling, holder, seen, view.metadataOnly));
        const { uid, shares, health } = view.assume(stored);
        // A claim writes no content, so whatever had drifted before it must still show.
        const fields = step === "claim" ? entry?.fields : shares?.fields[handling.manager];
        const appliedAt = timestamp(cluster.clock.now());
        inventory.set({ ...pendingEntry(declared), uid, digest, fields, holders: shares?.holders.length, appliedAt });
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
