import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withValueAt } from "../../api/field-path.ts";
import { toJson } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { ObjectChange } from "../../controllers/topology/plan/effect.ts";
import { toYaml } from "../../manifest/print.ts";

/** The file names that a plan writes. Those of an earlier plan are removed, and other files are left alone. */
const ownFile = /^[A-Z]\w*_[a-z0-9.-]+_[a-z0-9.-]+\.(yaml|diff|jsonpatch)$/;

export function writePlanFiles(folder: string, changes: readonly ObjectChange[]): void {
  try {
    for (const action of ["created", "modified"]) {
      mkdirSync(join(folder, action), { recursive: true });
      for (const name of readdirSync(join(folder, action))) if (ownFile.test(name)) rmSync(join(folder, action, name));
    }
    for (const change of changes) writeChange(folder, change);
  } catch (error) {
    throw error instanceof Problem
      ? error
      : new Problem("WriteFailed", `cannot write to ${folder}: ${messageOf(error)}`);
  }
}

function writeChange(folder: string, { action, ref, before, after, fields }: ObjectChange): void {
  if (!after) return;
  const stem = join(folder, action, `${ref.kind}_${ref.namespace}_${ref.name}`);
  if (!before) {
    writeFileSync(`${stem}.yaml`, yamlOf(after));
    return;
  }
  const [original, modified] = [`${stem}.original.yaml`, `${stem}.modified.yaml`];
  writeFileSync(original, yamlOf(before));
  writeFileSync(
    modified,
    yamlOf(fields.reduce((object, field) => withValueAt(object, field.path, field.after), before)),
  );
  const mergePatch = fields.reduce((patch, field) => withValueAt(patch, field.path, field.after ?? null), {});
  writeFileSync(`${stem}.jsonpatch`, `${toJson(mergePatch, 2)}\n`);
  writeFileSync(`${stem}.diff`, diffOf(original, modified));
}

function yamlOf(object: KubeObject): string {
  return toYaml(withValueAt(object, ["metadata", "managedFields"], undefined));
}

function diffOf(original: string, modified: string): Buffer {
  const chosen = process.env.KUBECTL_EXTERNAL_DIFF?.trim();
  const [program = "", ...flags] = chosen
    ? chosen.split(/\s+/)
    : ["diff", "-u", "-N", "-L", "original", "-L", "modified"];
  const files = [original, modified].map((file) => (file.startsWith("-") ? `./${file}` : file));
  const { error, status, stdout, stderr } = spawnSync(program, [...flags, ...files], { maxBuffer: 1 << 28 });
  if (!error && (status === 0 || status === 1)) return stdout;
  const why = error ? messageOf(error) : String(stderr).trim();
  throw new Problem("DiffFailed", `${program} failed (${why}); install it, or name another in KUBECTL_EXTERNAL_DIFF`);
}
