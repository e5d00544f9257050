import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { crdFiles } from "../../src/cli/install/crd-files.ts";

test("deploy/crds is what `npm run generate` writes", () => {
  const folder = new URL("../../deploy/crds/", import.meta.url);
  const onDisk = readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), "utf8")]);
  expect(Object.fromEntries(onDisk)).toEqual(Object.fromEntries(crdFiles()));
});
