import { valueAt } from "../../api/field-path.ts";
import type { KubeObject } from "../../api/object.ts";

/** The node ports and cluster addresses of a Service, each of which only one Service in a cluster can have. */
export function allocationsOf(service: KubeObject): string[] {
  const field = (name: string): unknown[] => [valueAt(service, ["spec", name])].flat();
  const ports = [...field("ports").map((port) => valueAt(port, ["nodePort"])), ...field("healthCheckNodePort")];
  const addresses = [...field("clusterIP"), ...field("clusterIPs")].filter((address) => address !== "None");
  return [
    ...ports.filter(Boolean).map((port) => `node port ${port}`),
    ...new Set(addresses.filter(Boolean).map((address) => `the address ${address}`)),
  ];
}

/** The server gives this no reason of its own. */
export function isAlreadyAllocated(message: string | undefined): boolean {
  return /already allocated/.test(message ?? "");
}
