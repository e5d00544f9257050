import { setFlagsFromString } from "node:v8";

/**
 * Where memory is plentiful, V8 lets the heap grow to four times its live objects before it collects, so one busy
 * minute would set a process's size. Node accepts this flag neither in NODE_OPTIONS nor, portably, after `#!`.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=20");
}
