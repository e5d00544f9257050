import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { errorCode } from "../api/problem.ts";

const issued = new Set<string>();

/** A name to hold a Lease under, which also tells a person where to find the process. */
export function newIdentity(): string {
  const identity = `${hostname()}_${process.pid}_${randomBytes(4).toString("hex")}`;
  issued.add(identity);
  return identity;
}

/** Whether it names a process of this host that has ended. A container that starts again has the same process id. */
export function hasEnded(identity: string): boolean {
  const [, host, pid] = /^(.*)_([1-9]\d{0,8})_[0-9a-f]{8}$/.exec(identity) ?? [];
  if (host !== hostname()) return false;
  if (Number(pid) === process.pid) return !issued.has(identity);
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}
