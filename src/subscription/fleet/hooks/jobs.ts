import { type AnsibleJob, ansibleJobs } from "../../../api/ansible-job.ts";
import { withValueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, groupKind, refOf, typeMeta } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { type Subscription, subscriptions } from "../../../api/subscription.ts";
import { describeOrigin, type Manifest } from "../../../manifest/manifest.ts";
import { childPath, resolvePath } from "../../../manifest/tree.ts";
import { commonFolderOf } from "../../render/settings/render-settings.ts";
import type { RenderedRevision, Tracker } from "../../source/tracker.ts";
import { hookMinutes, hookTimeoutKey } from "./deadline.ts";

export interface AnsibleHook extends Manifest {
  readonly type: "prehook" | "posthook";
}

/** The prehooks and then the posthooks, each in order of file. Throws a Problem if any cannot be read. */
export async function readHooks(
  tracker: Tracker,
  rendered: RenderedRevision,
  signal?: AbortSignal,
): Promise<AnsibleHook[]> {
  const tree = await tracker.open(rendered.revision);
  const hooks: AnsibleHook[] = [];
  for (const type of ["prehook", "posthook"] as const) {
    const path = childPath(commonFolderOf(rendered.spec.path), type);
    const found = await resolvePath(tree, path);
    if ("failure" in found && found.failure === "missing") continue;
    const { manifests, problem } = await tracker.rendererFor({ path }).render(tree, signal);
    if (problem) throw problem;
    for (const { object, origin } of manifests) {
      const fail = (message: string): Problem => new Problem("RenderFailed", `${describeOrigin(origin)}: ${message}`);
      if (groupKind(refOf(object)) !== groupKind(ansibleJobs))
        throw fail(`a ${type} must be an AnsibleJob; move this out of ${path}`);
      if (hooks.some((hook) => hook.object.metadata.name === object.metadata.name))
        throw fail("another hook has this name; rename one");
      if (hookMinutes(object) === undefined)
        throw fail(`the annotation ${hookTimeoutKey} must be a number of minutes, such as "90"`);
      hooks.push({ object, origin, type });
    }
  }
  return hooks;
}

/** The operator makes a Job of the same name, which may have 63 characters. */
export function jobNameOf({ object: { metadata } }: AnsibleHook, suffix: string): string {
  const room = 62 - suffix.length;
  const { name } = metadata;
  return `${name.length > room ? `${name.slice(0, room - 6)}-${digestOf(name).slice(0, 5)}` : name}-${suffix}`;
}

export function jobOf(
  hook: AnsibleHook,
  { metadata, spec }: Subscription,
  suffix: string,
  clusters: readonly string[],
): AnsibleJob {
  const { object, type } = hook;
  const { name, namespace, uid = "" } = metadata;
  const job = {
    ...typeMeta(ansibleJobs),
    metadata: {
      name: jobNameOf(hook, suffix),
      namespace,
      labels: object.metadata.labels,
      annotations: {
        ...object.metadata.annotations,
        [annotations.hostingSubscription]: fullName(metadata),
        [annotations.hookType]: type,
        [annotations.hookTemplate]: fullName({ namespace, name: object.metadata.name }),
      },
      ownerReferences: [{ ...typeMeta(subscriptions), name, uid }],
    },
    spec: object.spec as AnsibleJob["spec"],
  };
  const targeted = withValueAt(job, ["spec", "extra_vars", "target_clusters"], clusters);
  return spec.hooksecretref?.name
    ? withValueAt(targeted, ["spec", "tower_auth_secret"], spec.hooksecretref.name)
    : targeted;
}
