import { createRequire } from "node:module";

type Library = typeof import("@marcbachmann/cel-js");

let library: Library | undefined;

/** Loaded on first use, so that a process which meets no CEL does not pay for it at its start. */
export function celLibrary(): Library {
  library ??= createRequire(import.meta.url)("@marcbachmann/cel-js") as Library;
  return library;
}
