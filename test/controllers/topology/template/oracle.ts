import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { findTools } from "../../../support/plane.ts";
import { data } from "./cases.ts";

/** Helm is Go's text/template with Sprig, and here gets its data as JSON, as Cluster API gets variables. */
export async function renderWithGo(sources) {
  const { helm } = await findTools();
  const chart = mkdtempSync(join(tmpdir(), "fleetsync-templates-"));
  try {
    mkdirSync(join(chart, "templates"));
    writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: oracle, version: 1.0.0}");
    writeFileSync(join(chart, "input.json"), JSON.stringify({ sources, data }));
    writeFileSync(
      join(chart, "templates/all.yaml"),
      `{{ $in := .Files.Get "input.json" | fromJson }}
results: {{ range $in.sources }}{{ tpl . (deepCopy $in.data) | b64enc }},{{ end }}end`,
    );
    const { stdout } = await promisify(execFile)(helm, ["template", chart], { maxBuffer: 1 << 26 });
    const results = /results: (.*),end/.exec(stdout)[1].split(",");
    return results.map((result) => Buffer.from(result, "base64").toString());
  } finally {
    rmSync(chart, { recursive: true });
  }
}
