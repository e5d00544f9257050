import type { KubeObject } from "../../../api/object.ts";
import type { CapiVersion } from "../../../api/topology/cluster.ts";
import { topologyLabels } from "../../../api/topology/keys.ts";
import { mergePatched } from "../../../apply/fields/diff.ts";
import type { MachineGroup, ObjectBuilder } from "./builder.ts";
import { healthChecksFor, timeoutFields } from "./machine-settings.ts";
import { compact, mergeMetadata } from "./maps.ts";
import type { PatchVariables } from "./patches.ts";
import { machineTemplateOf, referenceAt, referenceTo, refPaths, typeOf } from "./references.ts";
import type { VersionStep } from "./upgrade.ts";
import { valuesFor } from "./values.ts";

export function controlPlaneGroup(builder: ObjectBuilder, { version, wait }: VersionStep): MachineGroup {
  const { topology, current } = builder;
  const { controlPlane: declared } = topology;
  const { controlPlane: inClass } = builder.clusterClass;
  const live = current.controlPlane;
  const name = live?.metadata.name ?? builder.nameFor("controlPlane", topology.name, inClass.naming);
  const metadata = mergeMetadata(inClass.metadata, declared.metadata, { labels: builder.labels });
  const settings = { ...inClass.settings, ...declared.settings };
  const { replicas } = declared;

  const valuesWith = (machines: string | undefined): PatchVariables => {
    const machineTemplate = { infrastructureRef: { name: machines } };
    return valuesFor(topology, declared.overrides, {
      controlPlane: { name, version, replicas, metadata, machineTemplate },
    });
  };
  let machines: KubeObject | undefined;
  if (inClass.machines) {
    const [use, prefix] = [inClass.machines, `${topology.name}-control-plane`];
    const named = builder.nameClone({ use, prefix, live: current.find(machineTemplateOf(live)), valuesWith });
    machines = builder.clone(use, named, valuesWith(named.name));
  }

  const contract = contractOf(builder);
  const machineSpec = {
    infrastructureRef: machines && referenceTo(machines, contract),
    readinessGates: settings.readinessGates,
    ...timeoutFields(settings, contract),
  };
  const machineTemplate = {
    metadata: machines && metadata,
    ...(contract === "v1beta2" ? { spec: machineSpec } : machineSpec),
  };
  const holder = builder.instance(inClass.template, name, valuesWith(machines?.metadata.name), metadata);
  return {
    role: "controlPlane",
    name: "the control plane",
    holder: { ...holder, spec: mergePatched(holder.spec, compact({ version, replicas, machineTemplate })) },
    sources: machines ? [machines] : [],
    healthChecks: healthChecksFor(builder, name, settings, { [topologyLabels.controlPlane]: "" }),
    live,
    wait,
  };
}

/** Providers number their API versions as they like, so only kubeadm's says which of Cluster API's contracts it follows. */
function contractOf({ current, clusterClass, topology }: ObjectBuilder): CapiVersion {
  const { version, kind } = typeOf(clusterClass.controlPlane.template);
  if (referenceAt(current.controlPlane, refPaths.controlPlaneMachines.v1beta2)) return "v1beta2";
  if (referenceAt(current.controlPlane, refPaths.controlPlaneMachines.v1beta1) || /^v1(alpha\d+|beta1)$/.test(version))
    return "v1beta1";
  return kind === "KubeadmControlPlaneTemplate" ? "v1beta2" : topology.capiVersion;
}
