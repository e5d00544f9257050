import { withValueAt } from "../../../api/field-path.ts";
import { digestOf, toJson, toYamlSafeJson } from "../../../api/json.ts";
import { helmHookAnnotation } from "../../../api/keys.ts";
import { type Loaded, nothingLoaded } from "../../../manifest/manifest.ts";
import { leavesOf, type SecretText } from "../../../manifest/secret-text.ts";
import { childPath } from "../../../manifest/tree.ts";
import { BuildError, ignoreBuildError } from "../builder/error.ts";
import { type BuildContext, type Inputs, parseMap } from "../builder/inputs.ts";
import { type Exit, loadOutput, runProgram } from "../builder/program.ts";
import { redactError } from "../builder/redact.ts";
import { type BuildFiles, inWorkspace } from "../builder/workspace.ts";
import { patchBuild } from "../kustomize/patch.ts";
import type { Transformed } from "../transform.ts";
import type { Capabilities } from "./capabilities.ts";
import { ChartCollector } from "./collect.ts";
import { markDifferences } from "./generated.ts";
import { findDeleteHooks, nameUpgradeTasks, translateHooks } from "./hooks.ts";
import { withOwnKinds } from "./own-kinds.ts";
import { type ChartRelease, isChosen, releaseOf } from "./release.ts";
import { sampleOutputs } from "./samples.ts";
import { commonTo, markSecretFields, secretKeyOf, withDecoys } from "./secret-values.ts";
import { checkUnreadableApis } from "./unreadable-apis.ts";
import { withUpgrade } from "./upgrade.ts";
import { type ValuesLayer, valuesLayersOf, withFilledDefaults } from "./values.ts";

export async function buildChart(folder: string, inputs: Inputs, context: BuildContext): Promise<Transformed> {
  const { transform, environment } = context;
  const file = childPath(folder, "Chart.yaml");
  const found = await inputs.find(file);
  const metadata = "entry" in found && found.entry.type === "file" ? parseMap(await inputs.read(found), file) : {};
  const { name: chart, type } = metadata;
  if (typeof chart !== "string" || !chart) throw new BuildError(file, "the chart has no name; add one");
  if (type === "library" || !isChosen(metadata, transform)) {
    const message = `skipped: ${type === "library" ? "a library chart" : "spec.name or spec.packageFilter leaves it out"}`;
    return { ...nothingLoaded, skipped: [{ origin: { file }, message }], packages: [chart] };
  }

  const release = releaseOf(chart, transform, context.settings.targetNamespace);
  const layers = await valuesLayersOf(folder, release.values, transform, inputs);
  const collector = new ChartCollector(inputs, context);
  const chartFiles = withFilledDefaults(await collector.chart(folder), folder, layers, inputs.cluster);
  const capabilities =
    collector.reads.capabilities || toJson(layers).includes("Capabilities")
      ? await environment.capabilities()
      : undefined;
  inputs.record.capabilities = capabilities && digestOf(capabilities);
  const known = capabilities && withOwnKinds(capabilities, chartFiles);

  const prepared = { chart, folder, chartFiles, layers, known, collector, inputs, parsed: new Map<string, Loaded>() };
  const install = await renderChart(prepared, release, context);
  const readsEvent = collector.reads.event || /Is(Upgrade|Install)/.test(toJson(layers));
  if (!readsEvent || install.errors.length > 0) return install;
  return withUpgrade(install, () => renderChart(prepared, { ...release, event: "upgrade" }, context));
}

interface PreparedChart {
  readonly chart: string;
  readonly folder: string;
  readonly chartFiles: BuildFiles;
  readonly layers: readonly ValuesLayer[];
  readonly known: Capabilities | undefined;
  readonly collector: ChartCollector;
  readonly inputs: Inputs;
  /** Helm runs several times for one chart, and most of what it prints, such as megabytes of CRDs, is the same. */
  readonly parsed: Map<string, Loaded>;
}

async function renderChart(
  prepared: PreparedChart,
  release: ChartRelease,
  context: BuildContext,
): Promise<Transformed> {
  const { chart, folder, chartFiles, layers, known, collector, inputs, parsed } = prepared;
  const { transform, signal } = context;
  const file = childPath(folder, "Chart.yaml");
  const secretKey = secretKeyOf(layers);
  const values = valuesFiles("values", layers);
  const decoys = valuesFiles("decoy", secretKey ? withDecoys(layers) : []);
  const inChart = [...chartFiles].map(([name, bytes]) => [`chart/${name}`, bytes] as const);
  const { outputs, decoy } = await inWorkspace(new Map([...inChart, ...values, ...decoys]), async (workspace) => {
    const run = (files: BuildFiles): Promise<Exit> =>
      runProgram({ program: "helm", args: argumentsFor(release, known, files), workspace, file, signal });
    if (known?.unreadable)
      await checkUnreadableApis(file, known, collector.kindsNamed, (assumed) =>
        runProgram({ program: "helm", args: argumentsFor(release, assumed, values), workspace, file, signal }),
      );
    const render = async (): Promise<string> => {
      const exit = await run(values);
      if (!("stderr" in exit)) return exit.output;
      const withoutSecrets = secretKey ? await run(decoys) : exit;
      throw explain(commonTo(exit.stderr, withoutSecrets), folder, layers, chartFiles, inputs.secrets);
    };
    const outputs = await sampleOutputs(render, collector.reads.clock, signal);
    return { outputs, decoy: secretKey ? await run(decoys) : undefined };
  });

  const finish = async (output: string): Promise<Transformed> =>
    patchBuild(transform.applyToChart(await objectsIn(output, folder, release, parsed), chart), inputs, context);
  const renders: Transformed[] = [];
  for (const output of outputs) renders.push(await finish(output));
  const result = renders.find(({ errors }) => errors.length > 0) ?? (renders[0] as Transformed);
  if (result.errors.length > 0) return result;
  const samples = renders.map((each) => each.manifests);
  const decoyed = decoy && "output" in decoy ? await finish(decoy.output).catch(ignoreBuildError) : undefined;
  const marked = secretKey ? markSecretFields(samples, decoyed?.manifests, secretKey) : samples;
  const manifests = nameUpgradeTasks(markDifferences(marked, file));
  return { ...result, manifests, warnings: [...collector.warnings, ...result.warnings] };
}

function valuesFiles(prefix: string, layers: readonly ValuesLayer[]): BuildFiles {
  return new Map(layers.map(({ values }, index) => [`${prefix}-${index}.json`, Buffer.from(toYamlSafeJson(values))]));
}

function argumentsFor(
  { name, namespace = "default", event }: ChartRelease,
  capabilities: Capabilities | undefined,
  values: BuildFiles,
): string[] {
  const { kubeVersion, apiVersions = [] } = capabilities ?? {};
  return [
    "template",
    `--namespace=${namespace}`,
    ...Array.from(values.keys(), (file) => `--values=${file}`),
    "--include-crds",
    "--skip-tests",
    ...(event === "upgrade" ? ["--is-upgrade"] : []),
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((apiVersion) => `--api-versions=${apiVersion}`),
    "--",
    name,
    "./chart",
  ];
}

async function objectsIn(
  output: string,
  folder: string,
  { name, namespace }: ChartRelease,
  parsed: Map<string, Loaded>,
): Promise<Loaded> {
  const documents = output
    .split(/^---\n# Source: /m)
    .slice(1)
    .map((part) => {
      const [source = ""] = part.split("\n", 1);
      const text = part.slice(source.length);
      // Helm lets the server name a hook. Ours need a name that lasts.
      const isNameless = text.includes(helmHookAnnotation) && !/^ {2}name:/m.test(text);
      return {
        file: childPath(folder, source.slice(source.indexOf("/") + 1)),
        text: isNameless ? text.replace(/^ {2}generateName: *["']?([\w.-]*\w)[.-]*["']?/m, "  name: $1") : text,
      };
    });
  const loaded = await loadOutput(documents, parsed);
  const placed = loaded.manifests.map(({ object, origin }) => ({
    object: withValueAt(object, ["metadata", "namespace"], object.metadata.namespace || namespace),
    origin,
  }));
  const isFromCrds = (file: string): boolean => /^\/?(charts\/[^/]+\/)*crds\//.test(file.slice(folder.length));
  const manifests = translateHooks(placed, { release: name, namespace }, isFromCrds);
  return { ...loaded, manifests, warnings: [...loaded.warnings, ...findDeleteHooks(placed)] };
}

function explain(
  stderr: string,
  folder: string,
  layers: readonly ValuesLayer[],
  files: BuildFiles,
  secrets: SecretText,
): BuildError {
  const defaults = parseMap(files.get("values.yaml") ?? Buffer.alloc(0), childPath(folder, "values.yaml"));
  secrets.add(layers.map(({ values }) => values));
  secrets.add(leavesOf(defaults, /pass|secret|token|key|cred|auth|dsn/i));
  secrets.addStrayKeys(defaults, "notPlain");
  const [, template, line] = /[\w.-]+\/((?:charts\/[\w.-]+\/)*templates\/[\w./-]*\w)(?::(\d+))?/.exec(stderr) ?? [];
  const file = childPath(folder, template ?? (stderr.includes("schema") ? "values.schema.json" : "Chart.yaml"));
  return new BuildError(
    { file, line: line ? Number(line) : undefined },
    `helm failed: ${redactError(stderr, secrets)}`,
  );
}
