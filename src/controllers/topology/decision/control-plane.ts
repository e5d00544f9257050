import type { KubeObject } from "../../../api/object.ts";
import type { Dialect } from "../../../api/topology/cluster.ts";
import { topologyLabels } from "../../../api/topology/keys.ts";
import type { Group } from "./group.ts";
import { healthChecksFor, timeoutFields } from "./machine-settings.ts";
import type { Values } from "./patches.ts";
import { compact, layered, mergePatched } from "./records.ts";
import { machineTemplateOf, referenceAt, referenceTo, refPaths, typeOf } from "./references.ts";
import type { Stamp } from "./stamp.ts";
import type { Turn } from "./upgrade.ts";
import { valuesFor } from "./values.ts";

export function controlPlaneGroup(stamp: Stamp, { version, wait }: Turn): Group {
  const { topology, current } = stamp;
  const { controlPlane: stated } = topology;
  const { controlPlane: inClass } = stamp.clusterClass;
  const live = current.controlPlane;
  const name = live?.metadata.name ?? stamp.nameFor("controlPlane", topology.name, inClass.naming);
  const metadata = layered(inClass.metadata, stated.metadata, { labels: stamp.labels });
  const settings = { ...inClass.settings, ...stated.settings };
  const { replicas } = stated;

  const valuesWith = (machines: string | undefined): Values => {
    const machineTemplate = { infrastructureRef: { name: machines } };
    return valuesFor(topology, stated.overrides, {
      controlPlane: { name, version, replicas, metadata, machineTemplate },
    });
  };
  let machines: KubeObject | undefined;
  if (inClass.machines) {
    const [use, prefix] = [inClass.machines, `${topology.name}-control-plane`];
    const named = stamp.nameClone({ use, prefix, live: current.find(machineTemplateOf(live)), valuesWith });
    machines = stamp.clone(use, named, valuesWith(named.name));
  }

  const contract = contractOf(stamp);
  const machineSpec = {
    infrastructureRef: machines && referenceTo(machines, contract),
    readinessGates: settings.readinessGates,
    ...timeoutFields(settings, contract),
  };
  const machineTemplate = {
    metadata: machines && metadata,
    ...(contract === "v1beta2" ? { spec: machineSpec } : machineSpec),
  };
  const holder = stamp.instance(inClass.template, name, valuesWith(machines?.metadata.name), metadata);
  return {
    role: "controlPlane",
    name: "the control plane",
    holder: { ...holder, spec: mergePatched(holder.spec, compact({ version, replicas, machineTemplate })) },
    sources: machines ? [machines] : [],
    healthChecks: healthChecksFor(stamp, name, settings, { [topologyLabels.controlPlane]: "" }),
    live,
    wait,
  };
}

/** Providers number their API versions as they like, so only kubeadm's says which of Cluster API's contracts it follows. */
function contractOf({ current, clusterClass, topology }: Stamp): Dialect {
  const { version, kind } = typeOf(clusterClass.controlPlane.template);
  if (referenceAt(current.controlPlane, refPaths.controlPlaneMachines.v1beta2)) return "v1beta2";
  if (referenceAt(current.controlPlane, refPaths.controlPlaneMachines.v1beta1) || /^v1(alpha\d+|beta1)$/.test(version))
    return "v1beta1";
  return kind === "KubeadmControlPlaneTemplate" ? "v1beta2" : topology.dialect;
}
