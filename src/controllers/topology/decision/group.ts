import type { KubeObject } from "../../../api/object.ts";
import type { WorkerList } from "../../../api/topology/cluster.ts";
import type { Wait } from "./upgrade.ts";

/** A control plane, a MachineDeployment or a MachinePool, with the objects that belong to it. */
export interface Group {
  readonly role: "controlPlane" | WorkerList;
  /** What to call it in a message. */
  readonly name: string;
  readonly holder: KubeObject;
  /** What the holder makes its machines from. */
  readonly sources: readonly KubeObject[];
  readonly healthChecks: readonly KubeObject[];
  /** The holder as it exists. */
  readonly live: KubeObject | undefined;
  /** While it waits, the holder and its sources are what it will get afterwards. */
  readonly wait: Wait | undefined;
}
