import { posix } from "node:path";
import { isRecord } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { pacer } from "../../../kube/concurrency.ts";
import { loadPaced } from "../../../manifest/load.ts";
import type { Loaded } from "../../../manifest/manifest.ts";
import type { SecretText } from "../../../manifest/secret-text.ts";
import { BuildError } from "../builder/error.ts";
import { type BuildContext, type Inputs, parseMap } from "../builder/inputs.ts";
import { loadOutput, runProgram } from "../builder/program.ts";
import { redactError } from "../builder/redact.ts";
import { inWorkspace } from "../builder/workspace.ts";
import { badOverride, namesKustomization, type Override } from "../overrides.ts";
import { inNamespace } from "../settings/render-settings.ts";
import type { Transformed } from "../transform.ts";
import { KustomizationCollector } from "./collect.ts";
import { DecryptedInputs } from "./decrypted.ts";
import { patchBuild } from "./patch.ts";

export async function buildKustomization(folder: string, inputs: Inputs, context: BuildContext): Promise<Transformed> {
  const { transform, environment, signal } = context;
  const packages = transform.packages.filter(({ name }) => isFor(name, folder));
  const replacedFields = Object.assign({}, ...packages.flatMap(({ overrides }) => overrides.map(fieldsOf)));
  const collector = new KustomizationCollector(inputs, environment.allowRemoteBases);
  const file = await collector.add(folder, replacedFields);
  collector.checkRemotes();

  const args = ["build", "--load-restrictor=LoadRestrictionsRootOnly", `./${folder}`];
  const exit = await inWorkspace(collector.files, (workspace) =>
    runProgram({ program: "kustomize", args, workspace, file, signal, online: collector.isRemote }),
  );
  if ("stderr" in exit) throw await explain(exit.stderr, file, collector, inputs.secrets);
  const decrypted = new DecryptedInputs(inputs.decrypted, collector.files);
  const documents = decrypted.rename(exit.output).split(/^---\n/m);
  const built = transform.apply(await loadOutput(documents.map((text) => ({ text, file }))));
  const result = await patchBuild(inNamespace(built, context.settings.targetNamespace), inputs, context);
  return {
    ...result,
    manifests: decrypted.mark(result.manifests),
    warnings: [...collector.warnings, ...result.warnings],
    packages: [...packages.map(({ name }) => name), ...(result.packages ?? [])],
  };
}

function isFor(packageName: string, folder: string): boolean {
  if (packageName === "kustomization") return true;
  return namesKustomization(packageName) && posix.dirname(posix.join("/", packageName)) === `/${folder}`;
}

function fieldsOf({ field, value }: Override): Record<string, unknown> {
  if (typeof value === "string") return parseMap(Buffer.from(value), `${field}.value`);
  if (isRecord(value)) return value;
  throw badOverride(field, "value must be a map of kustomization fields, or YAML text that holds one");
}

async function explain(
  stderr: string,
  file: string,
  { files, resources, isRemote }: KustomizationCollector,
  secrets: SecretText,
): Promise<Error> {
  const pace = pacer();
  const loaded: (Loaded & { path: string })[] = [];
  for (const [path, bytes] of files) loaded.push({ path, ...(await loadPaced(bytes, path, pace)) });
  // Our own loader knows the line, and quotes nothing.
  const [fault] = loaded.flatMap(({ path, errors }) =>
    resources.has(path) && stderr.includes(posix.basename(path)) ? errors : [],
  );
  if (fault) return new BuildError(fault.origin, fault.message);

  for (const { object } of loaded.flatMap(({ manifests }) => manifests))
    if (object.kind === "Secret") secrets.add([object.data, object.stringData]);
  // Kustomize names no file for a repeated key.
  const isAboutRepeat = /mapping key .* already defined/.test(stderr);
  const repeat = loaded
    .flatMap(({ path, warnings }) => (resources.has(path) ? warnings : []))
    .find(({ repeatedKey }) => repeatedKey);
  if (isAboutRepeat && repeat)
    return new BuildError(repeat.origin, `${repeat.repeatedKey} is repeated, which kustomize refuses; remove one`);

  const message = `kustomize failed: ${redactError(stderr, secrets)}`;
  return isRemote ? new Problem("FetchFailed", `${file}: ${message}`) : new BuildError(file, message);
}
