import { Problem } from "../../api/problem.ts";
import { folderOfFiles, partsOf, type Unpacked } from "../archive/memory-tree.ts";
import { filesInTarball } from "../archive/tarball.ts";
import { helmLimits } from "./limits.ts";

export type { Unpacked };

/** A chart's archive as a folder of the given name. */
export async function unpackChart(name: string, archive: Buffer): Promise<Unpacked> {
  const packed = await filesInTarball(archive, { ...helmLimits, noun: "chart", refuse });
  // As in Helm, the name of the archive's own top folder does not matter.
  const files = packed.map(({ path, bytes }) => ({ path: partsOf(path, refuse).slice(1).join("/"), bytes }));
  if (!files.some(({ path }) => path === "Chart.yaml")) throw refuse("it holds no Chart.yaml");
  return folderOfFiles(
    name,
    files.filter(({ path }) => path),
    refuse,
  );
}

function refuse(why: string): Problem {
  return new Problem("InvalidChart", `the archive is not a chart: ${why}; package it again with helm package`);
}
