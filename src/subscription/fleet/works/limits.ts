import { valueAt } from "../../../api/field-path.ts";
import { annotations, helmHookAnnotation } from "../../../api/keys.ts";
import { describeRef, groupKind } from "../../../api/object.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { firstFew } from "../../../api/text.ts";
import { scaleTargetOf } from "../../../apply/rules/autoscalers.ts";
import { generatedValuesOf } from "../../../apply/rules/generated-values.ts";
import { handOffPaths, ignoredPaths, replicasPath } from "../../../apply/rules/hand-off.ts";
import { ignoresHealth } from "../../../apply/rules/health.ts";
import { isHook } from "../../../apply/rules/health-checks.ts";
import { isCrd, rulesFor } from "../../../apply/rules/kinds.ts";
import { reconcileOptionOf } from "../../../apply/rules/ownership.ts";
import { asksForRecreation } from "../../../apply/rules/recreation.ts";
import type { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import type { WorkManifest } from "../../../apply/works/work-manifest.ts";
import { isImageSet } from "../../image-sets/release.ts";
import type { Rendering } from "../../render/rendering.ts";

/** Something that a Subscription uses and that plain ManifestWorks cannot honour. */
export interface WorksLimit {
  readonly notice: string;
  /** Our current agent honours it in works too. */
  readonly onlyOtherAgents?: boolean;
}

export interface LimitsInput {
  readonly subscription: Subscription;
  readonly rendering: Pick<Rendering, "dependsOnCluster">;
  readonly desired: DesiredObjects;
  /** The kinds that neither the hub nor a CRD among the objects defines. */
  readonly guessedKinds: readonly string[];
}

interface ObjectLimit extends WorksLimit {
  /** `autoscaled` holds the keys of the autoscalers' targets. */
  concerns(manifest: WorkManifest, autoscaled: ReadonlySet<string>): boolean;
}

const prefix = "by ManifestWork,";

const objectLimits: readonly ObjectLimit[] = [
  {
    notice: `hand-off fields are set back to Git's value unless ${annotations.ignoreFields} names them`,
    concerns: (manifest) => handOffPaths(manifest.body).some((path) => isEnforced(manifest, path)),
  },
  {
    notice: `an autoscaler's replicas are set back to Git's value unless ${annotations.ignoreFields} names spec.replicas`,
    concerns: (manifest, autoscaled) => autoscaled.has(manifest.key) && isEnforced(manifest, replicasPath),
  },
  {
    notice: `${annotations.recreate} has no effect`,
    onlyOtherAgents: true,
    concerns: ({ body }) => asksForRecreation(body),
  },
  {
    notice: "reconcile-option has no effect",
    concerns: ({ body }) => reconcileOptionOf(body.metadata.annotations) !== "merge",
  },
  {
    notice: "no field of an object with ignore-fields is repaired",
    concerns: (manifest) => ignoresFields(manifest) && !isCrd(manifest.ref),
  },
  {
    notice: "an object with ignore-fields may keep a field that Git drops",
    onlyOtherAgents: true,
    concerns: (manifest) => ignoresFields(manifest) && !isCrd(manifest.ref),
  },
  {
    notice: "ignore-fields has no effect on a CRD",
    concerns: (manifest) => ignoresFields(manifest) && isCrd(manifest.ref),
  },
  {
    notice: "a deleted object of a cluster kind is created again, which provisions or upgrades again",
    concerns: ({ ref }) => rulesFor(ref).actsOnCreation === true,
  },
  {
    notice:
      "a hook stays whatever its delete policy and time to live, runs again if someone deletes it, and may overlap its next run",
    concerns: ({ body }) => isHook(body),
  },
  {
    notice: "a release that Helm made is not found, so taking it over runs its install hooks",
    concerns: ({ body }) => /install/i.test(body.metadata.annotations?.[helmHookAnnotation] ?? ""),
  },
  {
    notice: "an operator counts as healthy once its ClusterServiceVersion exists, even if that fails",
    concerns: ({ ref, body }) => groupKind(ref) === "Subscription.operators.coreos.com" && !ignoresHealth(body),
  },
  {
    notice: "an image set that leaves Git is deleted even if it is in use",
    concerns: ({ ref }) => isImageSet(ref),
  },
  {
    notice:
      "clusters that get an object at the same time get the same generated values, which the hub stores unencrypted",
    concerns: ({ body }) => generatedValuesOf(body).length > 0,
  },
  {
    notice:
      "a Job runs again if it deletes itself before the agent has seen it finish, so give it a time to live of a minute or more",
    onlyOtherAgents: true,
    concerns: ({ runsOnce, body }) => runsOnce && Number(valueAt(body, ["spec", "ttlSecondsAfterFinished"])) < 60,
  },
];

export function findLimits({ subscription, rendering, desired, guessedKinds }: LimitsInput): WorksLimit[] {
  const manifests = [...desired.manifests.values()];
  const autoscaled = new Set(manifests.flatMap(scaleTargetOf));
  const limits: WorksLimit[] = objectLimits.flatMap(({ concerns, notice, onlyOtherAgents }) => {
    const objects = manifests.filter((each) => concerns(each, autoscaled)).map(({ ref }) => describeRef(ref));
    return objects.length > 0
      ? [{ notice: `${prefix} ${notice}: ${firstFew(objects, 3, ", ")}`, onlyOtherAgents }]
      : [];
  });
  if (subscription.spec.timewindow)
    limits.push({ notice: `${prefix} agents go on repairing drift outside the time window` });
  if (rendering.dependsOnCluster) {
    const notice = `${prefix} a chart's .Capabilities has Helm's default APIs, and not the cluster's`;
    limits.push({ notice, onlyOtherAgents: true });
  }
  for (const kind of guessedKinds)
    limits.push({
      notice: `the hub does not know ${kind}, so such an object counts as healthy until its status says otherwise`,
    });
  return limits;
}

export function noticesFor(limits: readonly WorksLimit[], hasOurAgent: boolean): string[] {
  return limits.flatMap(({ notice, onlyOtherAgents }) => (onlyOtherAgents && hasOurAgent ? [] : [notice]));
}

/** For a paused Subscription that has works. */
export const repairsWhilePaused = `${prefix} agents go on repairing drift during a pause`;

function ignoresFields({ body }: WorkManifest): boolean {
  return ignoredPaths(body.metadata.annotations).length > 0;
}

/** Git declares the field, and `ignore-fields` names neither it nor a field that holds it. */
function isEnforced({ body }: WorkManifest, path: readonly string[]): boolean {
  const covers = (ignored: readonly string[]): boolean => ignored.every((key, index) => key === path[index]);
  return valueAt(body, path) !== undefined && !ignoredPaths(body.metadata.annotations).some(covers);
}
