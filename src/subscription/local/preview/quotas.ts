import type { ResourceQuota } from "../../../api/builtin.ts";
import { valueAt } from "../../../api/field-path.ts";
import type { KubeObject, Resource } from "../../../api/object.ts";
import { describeRef, groupKind, isRecord } from "../../../api/object.ts";
import { parseQuantity } from "../../../api/quantity.ts";
import type { DryRunWrite } from "../../../apply/dry-run.ts";
import { allocationsOf } from "../../../apply/rules/allocations.ts";

/** A dry run uses nothing up, so the server accepts each of several objects that do not fit together. */

export interface Excess {
  readonly message: string;
  /** False if the server may yet accept the object. */
  readonly isCertain: boolean;
}

type Usage = Map<string, number>;

/** For the rounding of sums such as ten times 100m. */
const tolerance = 1e-9;

/** The writes to one namespace that its quotas have no room for, once the ones before them are counted. */
export function findQuotaExcesses(
  writes: readonly DryRunWrite[],
  stored: readonly ResourceQuota[],
): Map<DryRunWrite, Excess> {
  const written = writes.filter(({ ref }) => groupKind(ref) === "ResourceQuota").map(({ after }) => after);
  const names = new Set([...stored, ...written].map(({ metadata }) => metadata.name));
  const limits = [...names].flatMap((name) => {
    const now = stored.find(({ metadata }) => metadata.name === name);
    const { spec = {} } = (written.find(({ metadata }) => metadata.name === name) ?? now) as ResourceQuota;
    const isScoped = Boolean(spec.scopes?.length || spec.scopeSelector);
    return Object.entries(spec.hard ?? {}).map(([resource, stated]) => {
      const [hard = 0, used] = [parseQuantity(stated), parseQuantity(now?.status?.used?.[resource])];
      // A limit that the same revision brings or lowers may take effect only after the write.
      const isInForce = used !== undefined && hard >= (parseQuantity(now?.spec?.hard?.[resource]) ?? Infinity);
      return { name, resource, stated, hard, used: used ?? 0, isCertain: isInForce && !isScoped };
    });
  });

  const excesses = new Map<DryRunWrite, Excess>();
  for (const write of limits.length > 0 ? writes : []) {
    const growth = growthOf(write);
    const exceeded = limits.filter(({ resource, used, hard }) => {
      const more = growth.get(resource) ?? 0;
      return more > 0 && used + more > hard * (1 + tolerance);
    });
    const worst = exceeded.find(({ isCertain }) => isCertain) ?? exceeded[0];
    if (worst) {
      const { name, resource, stated, isCertain } = worst;
      const verb = isCertain ? "exceeds" : "may exceed";
      const message = `with the revision's other objects it ${verb} quota ${name}, which limits ${resource} to ${stated}`;
      excesses.set(write, { message, isCertain });
    }
    if (!worst?.isCertain) for (const limit of limits) limit.used += Math.max(0, growth.get(limit.resource) ?? 0);
  }
  return excesses;
}

/** What a write adds to each resource that a quota can limit. */
export function growthOf({ resource, before, after }: DryRunWrite): Usage {
  const earlier = before && usageOf(resource, before);
  const growth = Array.from(
    usageOf(resource, after),
    ([name, amount]) => [name, amount - (earlier?.get(name) ?? 0)] as const,
  );
  return new Map(growth.filter(([, amount]) => amount > 0));
}

/** The Services that ask for a node port or an address which an earlier one takes. */
export function findAllocationClashes(
  writes: readonly DryRunWrite[],
  declared: (write: DryRunWrite) => KubeObject,
): Map<DryRunWrite, Excess> {
  const holders = new Map<string, DryRunWrite>();
  const clashes = new Map<DryRunWrite, Excess>();
  for (const write of writes.filter(({ ref }) => groupKind(ref) === "Service")) {
    // As declared, since a dry run answers with the same made-up ones for every Service.
    const wanted = allocationsOf(declared(write));
    const taken = wanted.find((each) => holders.has(each));
    const holder = taken && holders.get(taken);
    if (holder) clashes.set(write, { message: `${describeRef(holder.ref)} asks for ${taken} too`, isCertain: true });
    else for (const each of wanted) holders.set(each, write);
  }
  return clashes;
}

function usageOf(resource: Resource, object: KubeObject): Usage {
  const { group, plural } = resource;
  const usage: Usage = new Map([[`count/${plural}${group && `.${group}`}`, 1]]);
  if (group) return usage;
  const spec = (...path: string[]): unknown => valueAt(object, ["spec", ...path]);
  usage.set(plural, 1);
  if (plural === "services") {
    const ports = listOf(spec("ports"));
    const isBalanced = spec("type") === "LoadBalancer";
    const allocatesAll = spec("type") === "NodePort" || (isBalanced && spec("allocateLoadBalancerNodePorts") !== false);
    usage.set("services.loadbalancers", Number(isBalanced));
    usage.set("services.nodeports", ports.filter((port) => allocatesAll || valueAt(port, ["nodePort"])).length);
  } else if (plural === "persistentvolumeclaims") {
    const storageClass = spec("storageClassName");
    for (const prefix of ["", ...(storageClass ? [`${storageClass}.storageclass.storage.k8s.io/`] : [])])
      usage
        .set(`${prefix}${plural}`, 1)
        .set(`${prefix}requests.storage`, amountOf(spec("resources", "requests", "storage")));
  } else if (plural === "pods") {
    for (const [name, amount] of podResources(object, "limits")) usage.set(`limits.${name}`, amount);
    for (const [name, amount] of podResources(object, "requests"))
      usage.set(`requests.${name}`, amount).set(name, amount);
  }
  return usage;
}

/** Containers and sidecars run together. Each other init container runs beside only the sidecars before it. */
function podResources(pod: KubeObject, side: "requests" | "limits"): Usage {
  const spec = (...path: string[]): unknown => valueAt(pod, ["spec", ...path]);
  const [containers, inits] = [listOf(spec("containers")), listOf(spec("initContainers"))];
  const stated = (holder: unknown): Record<string, unknown> => {
    const amounts = valueAt(holder, ["resources", side]);
    return isRecord(amounts) ? amounts : {};
  };
  const total = (name: string): number => {
    let [sidecars, peak] = [0, 0];
    for (const init of inits) {
      peak = Math.max(peak, sidecars + amountOf(stated(init)[name]));
      if (valueAt(init, ["restartPolicy"]) === "Always") sidecars += amountOf(stated(init)[name]);
    }
    const running = containers.reduce<number>((sum, each) => sum + amountOf(stated(each)[name]), sidecars);
    return (amountOf(stated(spec())[name]) || Math.max(peak, running)) + amountOf(spec("overhead", name));
  };
  const names = [spec(), ...containers, ...inits].flatMap((each) => Object.keys(stated(each)));
  return new Map(names.map((name) => [name, total(name)]));
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function amountOf(quantity: unknown): number {
  return parseQuantity(String(quantity)) ?? 0;
}
