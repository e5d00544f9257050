import type { FieldPath } from "../../../api/field-path.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { Worker } from "../../../api/topology/cluster.ts";
import type { TemplateUse, WorkerClass } from "../../../api/topology/cluster-class.ts";
import { clusterApiGroup, ownedBy, topologyAnnotations } from "../../../api/topology/keys.ts";
import { type MachineGroup, type ObjectBuilder, unnamed } from "./builder.ts";
import { currentOf, workerKinds } from "./current.ts";
import { healthChecksFor, rolloutFields, timeoutFields } from "./machine-settings.ts";
import { compact, mergeMetadata } from "./maps.ts";
import type { PatchVariables } from "./patches.ts";
import { instanceTypeOf, referenceAt, referenceTo, refPaths } from "./references.ts";
import type { VersionStep } from "./upgrade.ts";
import { valuesFor } from "./values.ts";

interface SourceRequest {
  readonly inClass: WorkerClass;
  readonly prefix: string;
  readonly labels: Record<string, string>;
  readonly live: KubeObject | undefined;
  valuesWith(bootstrap: string, infrastructure: string): PatchVariables;
}

type Sources = [bootstrap: KubeObject, infrastructure: KubeObject];

export function workerGroup(
  builder: ObjectBuilder,
  worker: Worker,
  inClass: WorkerClass,
  { version, wait }: VersionStep,
): MachineGroup {
  const { topology } = builder;
  const { cluster, namespace, capiVersion, name: clusterName } = topology;
  const { list, replicas, name: topologyName } = worker;
  const { kind, label, builtin } = workerKinds[list];
  const isPool = list === "machinePools";
  const live = currentOf(builder.current, worker)?.object;
  const prefix = `${clusterName}-${topologyName}`;
  const name = live?.metadata.name ?? builder.nameFor(list, prefix, inClass.naming, { [builtin]: { topologyName } });
  const settings = { ...inClass.settings, ...worker.settings };

  const labels = { ...builder.labels, [label]: topologyName };
  const merged = mergeMetadata(inClass.metadata, worker.metadata, { labels });
  const {
    [topologyAnnotations.deferUpgrade]: _deferred,
    [topologyAnnotations.holdUpgrades]: _held,
    ...annotations
  } = merged.annotations ?? {};
  const metadata = compact({ labels: merged.labels, annotations });

  const valuesWith = (bootstrap: string, infrastructure: string): PatchVariables => {
    const refs = { bootstrap: { configRef: { name: bootstrap } }, infrastructureRef: { name: infrastructure } };
    const own = { name, topologyName, class: worker.className, version, replicas, metadata, ...refs };
    return valuesFor(topology, worker.overrides, { [builtin]: own });
  };
  const sources = (isPool ? poolObjects : machineTemplates)(builder, { inClass, prefix, labels, live, valuesWith });

  const { minReadySeconds, failureDomain, failureDomains, readinessGates } = settings;
  const machineSpec = {
    clusterName,
    version,
    bootstrap: { configRef: referenceTo(sources[0], capiVersion) },
    infrastructureRef: referenceTo(sources[1], capiVersion),
    minReadySeconds: capiVersion === "v1beta2" ? minReadySeconds : undefined,
    ...timeoutFields(settings, capiVersion),
    ...(isPool ? {} : { failureDomain, readinessGates }),
  };
  const spec = compact({
    clusterName,
    replicas,
    minReadySeconds: capiVersion === "v1beta1" ? minReadySeconds : undefined,
    ...(isPool ? { failureDomains } : { selector: { matchLabels: labels }, ...rolloutFields(settings, capiVersion) }),
    template: { metadata, spec: machineSpec },
  });
  return {
    role: list,
    name: topologyName,
    holder: {
      apiVersion: `${clusterApiGroup}/${capiVersion}`,
      kind,
      metadata: { name, namespace, ...metadata, ownerReferences: ownedBy(cluster) },
      spec,
    },
    sources,
    healthChecks: isPool ? [] : healthChecksFor(builder, name, settings, { [label]: topologyName }),
    live,
    wait,
  };
}

/** The infrastructure is named first, since bootstrap data often holds that name and must rotate with it. */
function machineTemplates(
  builder: ObjectBuilder,
  { inClass, prefix, labels, live, valuesWith }: SourceRequest,
): Sources {
  const liveAt = (path: FieldPath): KubeObject | undefined => builder.current.find(referenceAt(live, path));
  const liveBootstrap = liveAt(refPaths.workerBootstrap);
  const infrastructure = builder.nameClone({
    use: inClass.infrastructure,
    prefix: `${prefix}-infra`,
    live: liveAt(refPaths.workerInfrastructure),
    valuesWith: (name) => valuesWith(name === unnamed ? unnamed : (liveBootstrap?.metadata.name ?? unnamed), name),
  });
  const bootstrap = builder.nameClone({
    use: inClass.bootstrap,
    prefix: `${prefix}-bootstrap`,
    live: liveBootstrap,
    valuesWith: (name) => valuesWith(name, infrastructure.name),
  });
  const values = valuesWith(bootstrap.name, infrastructure.name);
  return [
    builder.clone(inClass.bootstrap, bootstrap, values, labels),
    builder.clone(inClass.infrastructure, infrastructure, values, labels),
  ];
}

/** A pool has objects of its own rather than templates, and they are edited in place. */
function poolObjects(builder: ObjectBuilder, { inClass, prefix, labels, live, valuesWith }: SourceRequest): Sources {
  const nameOf = (use: TemplateUse, path: FieldPath, role: string): string => {
    const ref = referenceAt(live, path);
    return ref?.kind === instanceTypeOf(use).kind ? ref.name : builder.nameFor("machinePools", `${prefix}-${role}`);
  };
  const bootstrap = nameOf(inClass.bootstrap, refPaths.workerBootstrap, "bootstrap");
  const infrastructure = nameOf(inClass.infrastructure, refPaths.workerInfrastructure, "infra");
  const make = (use: TemplateUse, name: string): KubeObject => {
    const object = builder.instance(use, name, valuesWith(bootstrap, infrastructure), { labels });
    return { ...object, metadata: { ...object.metadata, ownerReferences: ownedBy(builder.topology.cluster) } };
  };
  return [make(inClass.bootstrap, bootstrap), make(inClass.infrastructure, infrastructure)];
}
