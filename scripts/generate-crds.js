// Writes deploy/crds from the schemas in src/api. A test fails when the two differ.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { crdFiles } from "../dist/cli/crd-files.js";

const folder = new URL("../deploy/crds/", import.meta.url);
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const [name, text] of crdFiles()) writeFileSync(new URL(name, folder), text);
