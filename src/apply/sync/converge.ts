import { messageOf } from "../../api/problem.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import type { KindView } from "../live/live-cache.ts";
import { type ApplyFailure, failed, isFailure, type ObjectVerdict } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { healthy } from "../rules/health-checks.ts";
import { asksForRecreation } from "../rules/recreation.ts";
import { convergeShared } from "../shared/converge.ts";
import type { SharedDeclared } from "../shared/sharing.ts";
import { withBlocker } from "./blocker.ts";
import type { Pass } from "./pass.ts";
import { deleteForRecreation } from "./recreate.ts";
import { explainImmutable, explainRejection, immutableFieldsIn } from "./rejection.ts";
import { Convergence } from "./sole-owner.ts";

/**
 * Brings one object in line with its declaration. It decides from the cache and makes each write conditional on
 * what it saw, so a stale cache costs a second read and never a wrong write. Only a lost connection throws.
 */
export async function converge(pass: Pass, declared: Declared): Promise<ObjectVerdict> {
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

  const fail = (failure: ApplyFailure): ApplyFailure => {
    retries.fail(key, attemptOf(declared, view), failure, cluster.clock.now());
    return failure;
  };
  try {
    return await attempt(pass, declared, view).catch(async (error: unknown) => {
      const fields = immutableFieldsIn(error);
      if (!fields || !asksForRecreation(declared.body)) throw error;
      const refusal = await deleteForRecreation(pass, declared, view);
      return refusal ? fail(explainImmutable(fields, refusal, true)) : createAgain(pass, declared, view, fields);
    });
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    if (hasStatus(error, 404)) cluster.discovery.forget(resource.group);
    return fail(await withBlocker(pass, declared, error, explainRejection(error, declared)));
  }
}

function attempt(pass: Pass, declared: Declared, view: KindView): Promise<ObjectVerdict> {
  const { retries, cluster, policy } = pass;
  const recentFailure = (): ApplyFailure | undefined => {
    const failure = retries.recentFailure(declared.key, attemptOf(declared, view), cluster.clock.now());
    return failure?.blockers?.some((ref) => !view.get(ref)) ? undefined : failure;
  };
  return policy.sharing
    ? convergeShared(pass, policy.sharing, declared as SharedDeclared, view, recentFailure)
    : new Convergence(pass, declared, view, recentFailure).run();
}

async function createAgain(pass: Pass, declared: Declared, view: KindView, fields: string): Promise<ObjectVerdict> {
  const message = `deleted and created again, as ${fields} cannot be changed`;
  // A preview has deleted nothing, and the deletion's own check has tried the new object.
  if (pass.policy.client.isDryRun) return { state: "recreated", health: healthy, message };
  const verdict = await attempt(pass, declared, view);
  return isFailure(verdict) ? verdict : { state: "recreated", health: verdict.health, message };
}

/** A failure is worth retrying at once when the declaration is new, or the object in its way has been replaced. */
function attemptOf(declared: Declared, view: KindView): string {
  return `${declared.digest} ${view.get(declared.ref)?.uid}`;
}
