import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { findTools } from "../../support/plane.ts";
import { latest, useFixtures } from "../support/fixtures.ts";
import { chartRepositoryFiles, serve } from "../support/servers.ts";

const fixtures = useFixtures();
const versions = "1.0.0+a.1 1.0.0+a.2 v1.1 1.2.0-rc.1 1.2.0 1.3.0-beta 2 2024.01.09 2024.02.01-nightly".split(" ");
const ranges = [
  ...["", "1.0.0+a.2", "1.0.0+a.1", "1.0.0", "1.1.0", "2.0.0", "2024.1", "~>1.1", "=< 1.1", "1.0 - 1.2"],
  ...[">=1.0.0-0, <2", ">0.0.0-0", "^1 !=1.2.x", "1.2.0-rc.1", "<1.1 || 3.x", "9", "latest"],
];

test("the version that a range gives is the one that Helm chooses", async () => {
  const { helm } = await findTools();
  const repository = chartRepositoryFiles();
  for (const version of versions) repository.publish("web", version);
  const { url } = await serve(repository.handler);
  const source = await fixtures.source(url, { type: "HelmRepo" });

  const byHelm = {};
  const ours = {};
  for (const range of ranges) {
    const args = ["show", "chart", "web", `--repo=${url}`, `--version=${range}`];
    const shown = promisify(execFile)(helm, args, { env: { HOME: join(fixtures.folder, "helm") } });
    byHelm[range] = await shown.then(({ stdout }) => parse(stdout).version, String);
    const files = latest(source, { charts: { name: "web", version: range || undefined } });
    ours[range] = await files.then((all) => parse(all["web/Chart.yaml"]).version, String);
  }
  const outcomes = (chosen) =>
    ranges.map((range) => [range, versions.includes(chosen[range]) ? chosen[range] : "none"]);
  expect(outcomes(ours)).toEqual(outcomes(byHelm));
  expect(outcomes(ours).filter(([, version]) => version === "none")).toHaveLength(2);
});
