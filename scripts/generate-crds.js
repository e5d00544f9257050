// Writes deploy/crds and deploy/agent/crds from the schemas in src/api. A test fails when they differ.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { agentKinds, installedKinds } from "../dist/api/kinds.js";
import { crdFiles } from "../dist/cli/crd-files.js";

for (const [path, kinds] of Object.entries({ crds: installedKinds, "agent/crds": agentKinds })) {
  const folder = new URL(`../deploy/${path}/`, import.meta.url);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of crdFiles(kinds)) writeFileSync(new URL(name, folder), text);
}
