import { Problem } from "../api/problem.ts";
import { Semaphore } from "../kube/concurrency.ts";
import type { ControlPlane } from "./control-plane.ts";

/** A restore with no name is to an empty etcd. */
export type SnapshotRequest = { action: "snapshot"; name: string } | { action: "restore"; name?: string };

/** A control plane's snapshots, by name. */
export class Snapshots {
  readonly #plane: Pick<ControlPlane, "snapshot" | "restore">;
  readonly #paths = new Map<string, string>();
  readonly #oneAtATime = new Semaphore(1);

  constructor(plane: Pick<ControlPlane, "snapshot" | "restore">) {
    this.#plane = plane;
  }

  serve({ action, name }: SnapshotRequest): Promise<void> {
    return this.#oneAtATime.run(async () => {
      if (action === "snapshot") return void this.#paths.set(name, await this.#plane.snapshot());
      if (name === undefined || this.#paths.has(name)) return this.#plane.restore(name && this.#paths.get(name));
      const known = [...this.#paths.keys()].join(", ") || "none; take one with: fleetsync sandbox snapshot NAME";
      throw new Problem("SandboxFailed", `there is no snapshot "${name}". There are: ${known}`);
    });
  }
}
