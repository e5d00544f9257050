import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { findCondition } from "../../../src/api/conditions.ts";
import { withValueAt } from "../../../src/api/field-path.ts";
import { digestOf } from "../../../src/api/json.ts";
import { refOf, splitApiVersion, typeMeta } from "../../../src/api/object.ts";
import { clusterConditions, managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { workFinalizers } from "../../../src/api/work/keys.ts";
import { manifestWorks } from "../../../src/api/work/manifest-work.ts";
import { isOrphaned, settingsFor } from "../../../src/controllers/work/configs.ts";
import { feedbackOf } from "../../../src/controllers/work/feedback.ts";

const hashPath = ["metadata", "annotations", "open-cluster-management.io/object-hash"];
const holds = (conditions, type) => findCondition(conditions, type)?.status === "True";
const identityOf = ({ group, kind, namespace, name }) => `${group}/${kind}/${namespace}/${name}`;

function withCondition(conditions = [], type, isTrue, more) {
  const lastTransitionTime = "2026-01-01T00:00:00Z";
  const condition = { type, status: isTrue ? "True" : "False", reason: type, message: "", lastTransitionTime, ...more };
  return [...conditions.filter((each) => each.type !== type), condition].sort((a, b) => a.type.localeCompare(b.type));
}

/** Makes a cluster accepted and available, as the registration agent would. */
export async function registerImitatedCluster(fleet, name) {
  const spec = { hubAcceptsClient: true, leaseDurationSeconds: 600 };
  await fleet.apply([{ ...typeMeta(managedClusters), metadata: { name }, spec }]);
  await fleet.condition(name, "accepted");
  const stated = { status: "True", reason: "Imitated", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" };
  const conditions = [
    ...(await fleet.cluster(name)).status.conditions,
    ...[clusterConditions.joined, clusterConditions.available].map((type) => ({ type, ...stated })),
  ];
  await fleet.admin.client.patch(managedClusters, { name }, { status: { conditions } }, { subresource: "status" });
}

/**
 * Imitates the work agent of open-cluster-management-io/ocm at 00f84c32 (`pkg/work/spoke`), where it differs from ours.
 * It applies a work when the spec changes, and on `resync`, which stands for its timer of 4 to 6 minutes. It has only the
 * strategies ReadOnly and ServerSideApply, creates a CreateOnly object by applying it, and keeps its owners in memory.
 */
export class ImitatedOcmAgent {
  /** Kinds that its ClusterRoles do not let it write. */
  forbiddenKinds = new Set();
  #hub;
  #spoke;
  #namespace;
  /** By the work's UID: the generation last applied, and the objects that it owns. */
  #applied = new Map();
  #passes = 0;
  #isStopped = false;
  #running;

  constructor(hub, spoke, cluster) {
    [this.#hub, this.#spoke, this.#namespace] = [hub.client, spoke, cluster];
    this.#running = this.#run();
  }

  async resync() {
    for (const record of this.#applied.values()) record.generation = undefined;
    for (const until = this.#passes + 2; this.#passes < until; ) await setTimeout(50);
  }

  stop = () => {
    this.#isStopped = true;
    return this.#running;
  };

  async #run() {
    for (; !this.#isStopped; this.#passes++) {
      for (const work of await this.#hub.list(manifestWorks, { namespace: this.#namespace })) {
        await this.#sync(work).catch((error) => {
          if (![404, 409].includes(error.status)) throw error;
          const record = this.#applied.get(work.metadata.uid);
          if (record) record.generation = undefined;
        });
      }
      await setTimeout(200);
    }
  }

  async #sync(work) {
    const { uid, generation, resourceVersion, finalizers, deletionTimestamp } = work.metadata;
    const patch = (body, options) => this.#hub.patch(manifestWorks, work.metadata, body, options);
    if (deletionTimestamp) await this.#own(uid, generation, []);
    if (deletionTimestamp || !finalizers)
      return patch({ metadata: { resourceVersion, finalizers: deletionTimestamp ? null : [workFinalizers.work] } });

    let { conditions = [], resourceStatus: { manifests = [] } = {} } = work.status ?? {};
    if (this.#applied.get(uid)?.generation !== generation && !holds(conditions, "Complete")) {
      manifests = await this.#applyAll(work, manifests);
      const isApplied = manifests.every((each) => holds(each.conditions, "Applied"));
      conditions = withCondition(conditions, "Applied", isApplied, { observedGeneration: generation });
    }
    manifests = await Promise.all(manifests.map((report) => this.#observe(work.spec, report)));
    const ruled = manifests.filter((each) => findCondition(each.conditions, "Complete"));
    if (ruled.length > 0)
      conditions = withCondition(
        conditions,
        "Complete",
        ruled.every((each) => holds(each.conditions, "Complete")),
      );
    const status = JSON.parse(JSON.stringify({ conditions, resourceStatus: { manifests } }));
    if (!isDeepStrictEqual(status, work.status))
      await patch({ metadata: { resourceVersion }, status }, { subresource: "status" });
  }

  async #applyAll({ spec, metadata }, earlier) {
    const [reports, owned] = [[], []];
    const manifests = [...spec.workload.manifests.entries()];
    for (const [ordinal, body] of manifests.sort(
      ([, a], [, b]) => (b.kind === "Namespace") - (a.kind === "Namespace"),
    )) {
      const resource = await this.#spoke.discovery.find(body.apiVersion, body.kind);
      const ref = { ...refOf(body), ...(!resource.namespaced && { namespace: "" }) };
      const before = earlier.find(({ resourceMeta }) => identityOf(resourceMeta) === identityOf(ref));
      const { updateStrategy } = settingsFor(spec, ref, resource);
      const isSkipped = holds(before?.conditions, "Complete") || updateStrategy.type === "ReadOnly";
      const error = isSkipped
        ? undefined
        : await this.#apply(resource, body, updateStrategy).catch((failure) => failure);
      // An orphaning rule takes the owner reference off as the object is applied, and is not read at its deletion.
      if (updateStrategy.type === "ServerSideApply")
        owned.push({ resource, ref, isReleased: isOrphaned(spec, ref, resource) });
      const message = error ? `Failed to apply manifest: ${error.message}` : "";
      reports[ordinal] = {
        ...before,
        resourceMeta: { ordinal, ...ref, version: splitApiVersion(body.apiVersion).version, resource: resource.plural },
        conditions: withCondition(before?.conditions, "Applied", !error, { message }),
      };
    }
    await this.#own(metadata.uid, metadata.generation, owned);
    return reports;
  }

  async #apply(resource, body, { serverSideApply: { fieldManager = "work-agent", force, ignoreFields = [] } = {} }) {
    const { client } = this.#spoke;
    if (this.forbiddenKinds.has(body.kind)) throw new Error(`${resource.plural} is forbidden`);
    // The URL is built from the manifest's namespace, whatever the kind's scope.
    if (!resource.namespaced && body.metadata.namespace)
      throw new Error("the server could not find the requested resource");
    let sent = body;
    if (ignoreFields.length > 0) {
      const paths = ignoreFields.flatMap(({ jsonPaths = [], jsonPointers = [] }) => [
        ...jsonPaths.map((path) => path.split(".").slice(1)),
        ...jsonPointers.map((pointer) =>
          pointer
            .split("/")
            .slice(1)
            .map((key) => key.replaceAll("~1", "/")),
        ),
      ]);
      const reduced = paths.reduce((rest, path) => withValueAt(rest, path, undefined), body);
      const live = await client.get(resource, body.metadata);
      if (live?.metadata.annotations?.[hashPath[2]] === digestOf(reduced)) return;
      sent = withValueAt(live ? reduced : body, hashPath, digestOf(reduced));
    }
    await client.apply(resource, sent, { manager: fieldManager, force });
  }

  /** Deletes the objects that have lost their last owner. */
  async #own(uid, generation, objects) {
    const before = this.#applied.get(uid)?.objects ?? [];
    this.#applied.set(uid, { generation, objects });
    const owners = [...this.#applied.values()].flatMap((each) => each.objects.filter(({ isReleased }) => !isReleased));
    const owned = new Set([...owners, ...objects].map(({ ref }) => identityOf(ref)));
    for (const { resource, ref, isReleased } of before)
      if (!isReleased && !owned.has(identityOf(ref))) await this.#spoke.client.delete(resource, ref, {}, "Background");
  }

  /** Of a missing object, only Available changes: its feedback and its other conditions stay. */
  async #observe(spec, report) {
    const { resourceMeta: ref } = report;
    const resource = await this.#spoke.discovery.findByPlural(ref.group, ref.resource, ref.version);
    const object = await this.#spoke.client.get(resource, ref);
    let conditions = withCondition(report.conditions, "Available", object !== undefined);
    if (!object) return { statusFeedback: {}, ...report, conditions };
    const { feedbackRules = [], conditionRules } = settingsFor(spec, ref, resource);
    const hasEnded = ["Complete", "Failed"].some((type) => holds(object.status?.conditions, type));
    if (conditionRules) conditions = withCondition(conditions, "Complete", hasEnded);
    return { ...report, conditions, statusFeedback: { values: feedbackOf(object, feedbackRules).values } };
  }
}
