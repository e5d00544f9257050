import { configMaps, nodes, secrets } from "../../src/api/builtin.ts";
import { timestamp } from "../../src/api/conditions.ts";
import { ControlLoop } from "../../src/kube/control-loop.ts";
import { ignoreNotFound } from "../../src/kube/errors.ts";
import { outcomeOf } from "../../src/sandbox/outcome.ts";

const core = (kind, namespaced = true) => ({
  group: "",
  version: "v1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});
const [pods, claims, volumes] = [core("Pod"), core("PersistentVolumeClaim"), core("PersistentVolume", false)];
const node = "simulated";
const selectedNode = "volume.kubernetes.io/selected-node";

/** A volume of a StorageClass with this provisioner is made on demand, as a CSI driver would make it. */
export const provisioner = "disk.example";

/**
 * One simulated node: its kubelet, the binding of every Pod to it, and its storage driver. No container runs. A Pod
 * starts once the claims, ConfigMaps and Secrets that it needs are there. It then turns ready or, unless it restarts
 * always, succeeds. An image with `failing` or `never-ready` in its name does that instead.
 */
export async function simulateKubelet(cluster) {
  const { client, clock } = cluster;
  const started = new Map();
  const deciders = new Map();

  async function reconcilePod(key) {
    const pod = podCache.get(key);
    if (!pod) return;
    const { metadata, spec, status } = pod;
    if (metadata.deletionTimestamp) return remove(pod);
    if (["Succeeded", "Failed"].includes(status.phase) || isReady(pod)) return;
    if (!(await hasVolumes(pod))) return lookAgain();
    if (!spec.nodeName) return bind(pod);
    if (!started.has(metadata.uid) && !(await hasConfiguration(pod))) return lookAgain();

    if (!started.has(metadata.uid)) started.set(metadata.uid, pod);
    const images = [...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image);
    const decide = deciders.get(metadata.namespace);
    const outcome = (await decide?.(pod)) ?? outcomeOf(pod, ...images);
    // With any other policy the kubelet would restart a failing container, and the Pod would go on running.
    const fails = outcome === "failing" && spec.restartPolicy === "Never";
    const succeeds = outcome === "ready" && spec.restartPolicy !== "Always";
    const phase = fails ? "Failed" : succeeds ? "Succeeded" : "Running";
    const ready = outcome === "ready" && phase === "Running";
    if (phase !== status.phase || ready) await report(pod, phase, ready);
    if (decide && outcome === "neverReady") lookAgain();

    function lookAgain() {
      setTimeout(() => podLoop.add(key), 200).unref();
    }
  }

  function report({ metadata }, phase, ready) {
    const now = timestamp(clock.now());
    const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: now }];
    const patch = { metadata: { uid: metadata.uid }, status: { phase, startTime: now, conditions } };
    return client.patch(pods, metadata, patch, { subresource: "status" }).catch(ignoreNotFound);
  }

  const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

  async function bind(pod) {
    const { name, uid } = pod.metadata;
    const body = { apiVersion: "v1", kind: "Binding", metadata: { name, uid }, target: { name: node } };
    await client.connection.json({ method: "POST", path: `${pathOf(pod)}/binding`, body }).catch(ignoreNotFound);
  }

  async function remove(pod) {
    if (!["Succeeded", "Failed"].includes(pod.status.phase)) await report(pod, "Failed", false);
    const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await client.connection.json({ method: "DELETE", path: pathOf(pod), body }).catch(ignoreNotFound);
  }

  /** Choosing a node for a claim's first consumer is what lets it bind. */
  async function hasVolumes({ metadata: { namespace }, spec }) {
    const names = (spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
    const found = names.map((name) => claimCache.get({ namespace, name }));
    for (const claim of found) {
      if (claim && !claim.spec.volumeName && !claim.metadata.annotations?.[selectedNode])
        await client.patch(claims, claim.metadata, { metadata: { annotations: { [selectedNode]: node } } });
    }
    return found.every((claim) => claim?.status.phase === "Bound" && !claim.metadata.deletionTimestamp);
  }

  async function hasConfiguration({ metadata: { namespace }, spec }) {
    const containers = [...(spec.initContainers ?? []), ...spec.containers];
    const sources = [
      ...(spec.volumes ?? []),
      ...containers.flatMap(({ env = [], envFrom = [] }) => [...envFrom, ...env.map((each) => each.valueFrom ?? {})]),
    ];
    for (const source of sources) {
      const configMap = source.configMap ?? source.configMapRef ?? source.configMapKeyRef;
      const needed = configMap ?? source.secret ?? source.secretRef ?? source.secretKeyRef;
      if (!needed || needed.optional) continue;
      const name = needed.name ?? needed.secretName;
      if (!(await client.get(configMap ? configMaps : secrets, { namespace, name }))) return false;
    }
    return true;
  }

  /** The volume controller names the provisioner on a claim when it is time to make the volume. */
  async function provision(key) {
    const { metadata, spec } = claimCache.get(key) ?? {};
    if (metadata?.annotations?.["volume.kubernetes.io/storage-provisioner"] !== provisioner || spec.volumeName) return;
    const { namespace, name, uid } = metadata;
    await client.apply(volumes, {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: `pvc-${uid}` },
      spec: {
        capacity: spec.resources.requests,
        accessModes: spec.accessModes,
        storageClassName: spec.storageClassName,
        claimRef: { namespace, name, uid },
        csi: { driver: provisioner, volumeHandle: uid },
      },
    });
  }

  const podLoop = new ControlLoop(cluster, "simulated-kubelet", reconcilePod);
  const podCache = podLoop.watchPrimary(pods);
  const claimLoop = new ControlLoop(cluster, "simulated-provisioner", provision);
  const claimCache = claimLoop.watchPrimary(claims);
  const labels = { "kubernetes.io/os": "linux", "kubernetes.io/hostname": node };
  await client.create(nodes, { apiVersion: "v1", kind: "Node", metadata: { name: node, labels } });
  await client.patch(nodes, { name: node }, { spec: { taints: null } });
  await Promise.all([podLoop.start(), claimLoop.start()]);

  return {
    /** Every Pod that has started in the namespace, in order, deleted ones included. */
    started: (namespace) => [...started.values()].filter(({ metadata }) => metadata.namespace === namespace),
    /**
     * `decide(pod)` gives "ready", "failing" or "neverReady" for the namespace's Pods, or nothing for the usual. It is
     * asked again for as long as it says "neverReady".
     */
    decide: (namespace, decide) => void deciders.set(namespace, decide),
    stop: () => Promise.all([podLoop.stop(), claimLoop.stop()]),
  };
}

function isReady({ status }) {
  return status.conditions?.some((each) => each.type === "Ready" && each.status === "True");
}
