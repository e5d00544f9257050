import semver from "semver";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";
import { covers } from "../../api/topology/covers.ts";
import { isClusterApi, withLeadingV } from "../../api/topology/keys.ts";

/**
 * A topology controller stores defaults in a Cluster, inside lists that Git declares. Applying again must keep them:
 * were they dropped, the class's present defaults would take their place, and that can replace machines.
 */

type Entry = Record<string, unknown>;

const topologyPath = ["spec", "topology"];
const overridesPath = ["variables", "overrides"];

export function declaresTopology(object: KubeObject): boolean {
  return isClusterApi(object, "Cluster") && isRecord(valueAt(object, topologyPath));
}

/** `declared` holds a hash of each variable that Git sets. It comes back as `recorded`, to tell which Git has since changed or removed. */
export function keepTopologyDefaults(
  body: KubeObject,
  live: KubeObject | undefined,
  recorded: unknown,
): { cluster: KubeObject; declared: Record<string, string> } {
  const declared: Record<string, string> = {};
  const keepIn = (stated: unknown, stored: unknown, path: string[], scope: string): unknown => {
    if (!isRecord(stated) || !Array.isArray(valueAt(stated, path))) return stated;
    const variables = (valueAt(stated, path) as unknown[]).map((variable) => {
      if (!isRecord(variable)) return variable;
      const key = `${scope}${variable.name}`;
      declared[key] = digestOf(variable.value ?? null);
      const kept = entriesAt(stored, path).find(({ name }) => name === variable.name);
      const isUnchanged = recorded === undefined || valueAt(recorded, [key]) === declared[key];
      return kept && isUnchanged && covers(kept.value, variable.value) ? { ...variable, value: kept.value } : variable;
    });
    return withValueAt(stated, path, variables);
  };

  const stored = valueAt(live, topologyPath);
  let topology = keepIn(valueAt(body, topologyPath), stored, ["variables"], "");
  const added = entriesAt(stored, ["variables"]).filter(({ name }) =>
    [declared, recorded].every((names) => valueAt(names, [String(name)]) === undefined),
  );
  const stated = valueAt(topology, ["variables"]) ?? [];
  if (added.length > 0 && Array.isArray(stated)) topology = withValueAt(topology, ["variables"], [...stated, ...added]);

  const [controlPlane, storedPlane] = [topology, stored].map((each) => valueAt(each, ["controlPlane"]));
  topology = withValueAt(topology, ["controlPlane"], keepIn(controlPlane, storedPlane, overridesPath, "controlPlane."));
  for (const list of ["machineDeployments", "machinePools"]) {
    const workers = valueAt(topology, ["workers", list]);
    if (!Array.isArray(workers)) continue;
    const entries = workers.map((worker) => {
      const name = valueAt(worker, ["name"]);
      const storedWorker = entriesAt(stored, ["workers", list]).find((each) => each.name === name);
      return keepIn(worker, storedWorker, overridesPath, `${list}.${name}.`);
    });
    topology = withValueAt(topology, ["workers", list], entries);
  }

  const [version, storedVersion] = [topology, stored].map((each) => valueAt(each, ["version"]));
  if (typeof version === "string" && withLeadingV(version) === storedVersion) {
    topology = withValueAt(topology, ["version"], storedVersion);
  }
  return { cluster: withValueAt(body, topologyPath, topology), declared };
}

/** The version that `body` declares, if the live Cluster is at a later one. */
export function passedVersionOf(body: KubeObject, live: KubeObject | undefined): unknown {
  const [declared, stored] = [body, live].map((each) => valueAt(each, [...topologyPath, "version"]));
  const [from, to] = [declared, stored].map((version) => semver.valid(String(version)));
  return from && to && semver.lt(from, to) ? declared : undefined;
}

function entriesAt(holder: unknown, path: string[]): Entry[] {
  const list = valueAt(holder, path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}
