import { posix } from "node:path";
import { isRecord } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { pacer } from "../../../kube/concurrency.ts";
import { loadPaced } from "../../../manifest/load.ts";
import type { Loaded } from "../../../manifest/manifest.ts";
import type { SecretText } from "../../../manifest/secret-text.ts";
import { BuildError, ignoreBuildError } from "../builder/error.ts";
import { type BuildContext, type Inputs, parseMap } from "../builder/inputs.ts";
import { type Exit, loadKustomizeOutput, requireProgram, runProgram } from "../builder/program.ts";
import { redactError } from "../builder/redact.ts";
import { inWorkspace, type Workspace } from "../builder/workspace.ts";
import { markDifferences } from "../helm/generated.ts";
import { nameUpgradeTasks, translateHooks } from "../helm/hooks.ts";
import { sampleOutputs } from "../helm/samples.ts";
import { commonTo, markSecretFields } from "../helm/secret-values.ts";
import { badOverride, namesKustomization, type Override } from "../overrides.ts";
import { inNamespace } from "../settings/render-settings.ts";
import type { Transformed } from "../transform.ts";
import { KustomizationCollector } from "./collect.ts";
import { DecryptedInputs } from "./decrypted.ts";
import { HelmCharts } from "./helm-charts.ts";
import { patchBuild } from "./patch.ts";

export async function buildKustomization(folder: string, inputs: Inputs, context: BuildContext): Promise<Transformed> {
  const { transform, environment, signal } = context;
  const packages = transform.packages.filter(({ name }) => isFor(name, folder));
  const replacedFields = Object.assign({}, ...packages.flatMap(({ overrides }) => overrides.map(fieldsOf)));
  const charts = new HelmCharts(inputs, context);
  const collector = new KustomizationCollector(inputs, environment.allowRemoteBases, charts);
  const file = await collector.add(folder, replacedFields);
  collector.checkRemotes();
  const { release } = charts;
  // The flag that allows our checked charts would also allow whatever a remote kustomization names.
  if (release && collector.isRemote)
    throw new BuildError(file, "helmCharts cannot be built together with remote bases or files; copy those in");

  const helm = release ? ["--enable-helm", `--helm-command=${requireProgram("helm", file)}`] : [];
  const args = ["build", "--load-restrictor=LoadRestrictionsRootOnly", ...helm, `./${folder}`];
  const run = (workspace: Workspace): Promise<Exit> =>
    runProgram({ program: "kustomize", args, workspace, file, signal, online: collector.isRemote });
  const files = charts.beside(collector.files);
  const decoy = charts.secretKey ? await inWorkspace(new Map([...files, ...charts.decoys]), run) : undefined;
  const outputs = await inWorkspace(files, async (workspace) => {
    const render = async (): Promise<string> => {
      const exit = await run(workspace);
      if ("output" in exit) return exit.output;
      const stderr = withoutCommand(exit.stderr);
      throw await explain(decoy ? commonTo(stderr, decoy) : stderr, file, collector, inputs.secrets);
    };
    return release ? sampleOutputs(render, charts.collector.reads.clock, signal) : [await render()];
  });

  const decrypted = new DecryptedInputs(inputs.decrypted, collector.files);
  const finish = async (output: string): Promise<Transformed> => {
    const loaded = await loadKustomizeOutput(decrypted.rename(output), file);
    const manifests = release ? translateHooks(loaded.manifests, release, () => false) : loaded.manifests;
    const placed = inNamespace(transform.apply({ ...loaded, manifests }), context.settings.targetNamespace);
    return patchBuild(placed, inputs, context);
  };
  const renders: Transformed[] = [];
  for (const output of outputs) renders.push(await finish(output));
  const result = renders.find(({ errors }) => errors.length > 0) ?? (renders[0] as Transformed);
  const isSampled = release && result.errors.length === 0;
  let samples = renders.map(({ manifests }) => manifests);
  if (isSampled && charts.secretKey) {
    const decoyed = decoy && "output" in decoy ? await finish(decoy.output).catch(ignoreBuildError) : undefined;
    samples = markSecretFields(samples, decoyed?.manifests, charts.secretKey);
  }
  samples = samples.map((manifests) => decrypted.mark(manifests));
  return {
    ...result,
    manifests: isSampled ? nameUpgradeTasks(markDifferences(samples, file)) : decrypted.mark(result.manifests),
    warnings: [...collector.warnings, ...charts.collector.warnings, ...result.warnings],
    packages: [...packages.map(({ name }) => name), ...(result.packages ?? [])],
  };
}

/** After Helm's error kustomize prints the whole command, which would crowd the cause out of the message. */
function withoutCommand(stderr: string): string {
  return stderr.replace(/:? *unable to run: '.*/s, "");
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
