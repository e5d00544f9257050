import { readFileSync } from "node:fs";
import { join } from "node:path";
import { validateClass } from "../../../src/controllers/topology/decision/class-rules.ts";
import { decideTopology } from "../../../src/controllers/topology/decision/decide.ts";
import { planTopologies } from "../../../src/controllers/topology/plan/plan.ts";
import { ListedObjects } from "../../../src/controllers/topology/sources/listed-objects.ts";
import { loadManifests } from "../../../src/manifest/load.ts";
import { fixturePath } from "../../../src/sandbox/repository.ts";

export const sampleFolder = join(fixturePath("cluster-class"), "fleet");

export const load = (file, namespace = "default") =>
  loadManifests(readFileSync(file), file).manifests.map(({ object }) => ({
    ...object,
    metadata: { namespace, ...object.metadata },
  }));

const parsed = new Map();

/** The sample class with one of its Clusters, to be edited at will. `cluster2` has Linux and Windows workers. */
export function sample(name = "cluster2", namespace = "default") {
  const read = (file) => {
    const key = `${namespace} ${file}`;
    if (!parsed.has(key)) parsed.set(key, load(join(sampleFolder, file), namespace));
    return structuredClone(parsed.get(key));
  };
  const [clusterClass] = read("class.yaml");
  const templates = read("templates.yaml");
  const cluster = read("clusters.yaml").find(({ metadata }) => metadata.name === name);
  return {
    clusterClass,
    templates,
    cluster,
    topology: cluster.spec.topology,
    workers: cluster.spec.topology.workers.machineDeployments,
    template: (kind, named) => templates.find((each) => each.kind === kind && each.metadata.name === named),
    /** What exists of the Cluster. */
    live: [],
    all: () => [clusterClass, ...templates, cluster],
  };
}

export const decide = ({ cluster, clusterClass, templates, live }) =>
  decideTopology({
    cluster,
    clusterClass: clusterClass && validateClass(clusterClass),
    objects: [...templates, ...live],
  });

const sameAs = (a) => (b) => a.kind === b.kind && a.metadata.name === b.metadata.name;

/** Carries out one pass on the fixture itself. With `reach`, the control plane then reports its new version. */
export function pass(fixture, { reach = true } = {}) {
  const decision = decide(fixture);
  const made = structuredClone(decision.desired.filter(({ kind }) => kind !== "Secret"));
  for (const object of made.filter(({ kind }) => kind === "KubeadmControlPlane")) {
    object.status = reach ? { version: object.spec.version } : fixture.live.find(sameAs(object))?.status;
  }
  fixture.live = [...fixture.live.filter((old) => ![...made, ...decision.deleted].some(sameAs(old))), ...made];
  const { metadata, spec } = structuredClone(decision.cluster);
  Object.assign(fixture.topology, { variables: spec.topology.variables, version: spec.topology.version });
  Object.assign(fixture.cluster, { metadata, spec: { ...spec, topology: fixture.topology } });
  return decision;
}

export function running(name) {
  const fixture = sample(name);
  pass(fixture);
  return fixture;
}

/** The one object of a kind whose name starts so. */
export function one(objects, kind, prefix = "") {
  const found = objects.filter((object) => object.kind === kind && object.metadata.name.startsWith(prefix));
  if (found.length !== 1) throw new Error(`${found.length} objects are ${kind} ${prefix}*`);
  return found[0];
}

/** Plans what `edit` does to a fixture. */
export async function planEdit(fixture, edit) {
  const live = new ListedObjects(structuredClone([...fixture.all(), ...fixture.live]));
  edit(fixture);
  return (await planTopologies(live, { changed: fixture.all() })).effects[0];
}

/** An effect's rows, without the generated suffixes. */
export const rowsOf = ({ changes }) =>
  changes.map(({ action, ref }) => `${action} ${ref.kind} ${ref.name.replace(/-[b-z2-9]{5}$/, "-*")}`);
