import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { print } from "../terminal.ts";
import { install, installation } from "./manifests.ts";

interface Flags extends ClusterFlags {
  crdsOnly?: boolean;
  print?: boolean;
  output?: OutputFormat;
}

export async function installCommand(flags: Flags): Promise<void> {
  if (flags.print || flags.output) return printObjects(installation(flags.crdsOnly ?? false), flags.output);
  await withCluster(flags, async (cluster) => {
    for (const { ref, state } of await install(cluster, flags.crdsOnly)) {
      print(`${ref.kind.toLowerCase()}/${ref.name} ${state === "kept" ? "kept: someone else installed it" : state}`);
    }
  });
}
