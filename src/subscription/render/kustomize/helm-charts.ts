import { digestOf, toJson, toYamlSafeJson } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import type { ChartOrigin } from "../../../manifest/manifest.ts";
import { childPath } from "../../../manifest/tree.ts";
import { BuildError, remoteRemedy } from "../builder/error.ts";
import { type BuildContext, type Inputs, parseMaps } from "../builder/inputs.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import { packagedFiles } from "../helm/archive.ts";
import { ChartCollector } from "../helm/collect.ts";
import { pullDependency } from "../helm/dependencies.ts";
import { decoyOf } from "../helm/secret-values.ts";
import { filled, withFilledDefaults } from "../helm/values.ts";
import { opening } from "../settings/cluster-references.ts";
import { foldKey } from "./references.ts";

/** Where a kustomization's charts and values files are put, beside it. */
const chartHome = ".fleetsync-charts";

const word = /^[a-z\d][\w.+-]*$/i;

/** The fields of an entry. Those with a pattern become arguments of Helm, so none may pass for a flag. */
const entryFields: Record<string, RegExp | "any"> = {
  name: word,
  version: /^[\w^~<>=*][\w .+^~<>=*|,-]*$/,
  repo: /^(https?|oci):\/\/\S+$/,
  releaseName: word,
  namespace: word,
  nameTemplate: word,
  kubeVersion: word,
  apiVersions: /^\w[\w./-]*$/,
  valuesFile: /./,
  additionalValuesFiles: /./,
  valuesMerge: word,
  valuesInline: "any",
  includeCRDs: "any",
  skipHooks: "any",
  skipTests: "any",
  debug: "any",
};

type Fields = Record<string, unknown>;

/**
 * Collects the charts of kustomizations' `helmCharts`. Kustomize runs Helm on them, but only ever on a checked copy with
 * checked arguments, and never fetches one itself.
 */
export class HelmCharts {
  readonly collector: ChartCollector;
  /** That of the first chart. Hooks are ordered as if all of a build were one release. */
  release: ChartOrigin | undefined;
  /** Present once a values file has been decrypted. */
  secretKey: string | undefined;
  /** The copies of those files, with other values in place of theirs. */
  readonly decoys: BuildFiles = new Map();
  readonly #inputs: Inputs;
  readonly #context: BuildContext;
  readonly #files: BuildFiles = new Map();
  #count = 0;

  constructor(inputs: Inputs, context: BuildContext) {
    this.#inputs = inputs;
    this.#context = context;
    this.collector = new ChartCollector(inputs, context);
  }

  /** Returns the kustomization, with entries that name the copies. */
  async add(kustomization: Fields, folder: string, file: string): Promise<Fields> {
    const {
      helmCharts: entries,
      helmGlobals: globals,
      ...others
    } = withSpelling(kustomization, ["helmCharts", "helmGlobals"]);
    if (!entries) return others;
    if (!Array.isArray(entries) || !entries.every(isRecord))
      throw new BuildError(file, "helmCharts must be a list of charts, each with a name");
    const home = String(withSpelling(isRecord(globals) ? globals : {}, ["chartHome"]).chartHome || "charts");
    const helmCharts: Fields[] = [];
    for (const [index, entry] of entries.entries()) {
      const fail = (message: string): BuildError => new BuildError(file, `helmCharts[${index}]${message}`);
      helmCharts.push(await this.#entry(checked(entry, fail), { folder, file, home, fail }));
    }
    return { ...others, helmCharts, helmGlobals: { chartHome } };
  }

  /** Adds the copies to a build's other files, none of which may pass for a part of a chart. */
  beside(others: BuildFiles): BuildFiles {
    const clash = [...others.keys()].find((path) => path.split("/").includes(chartHome));
    if (clash) throw new BuildError(clash, `the name ${chartHome} is reserved; rename the folder`);
    return new Map([...others, ...this.#files]);
  }

  async #entry(entry: Fields, place: Place): Promise<Fields> {
    const { repo: _repo, version: _version, debug: _debug, valuesFile, additionalValuesFiles = [], ...passed } = entry;
    const name = `${this.#count++}-${entry.name}`;
    const { settings, transform } = this.#context;
    const namespace =
      (entry.namespace as string | undefined) ?? settings.targetNamespace ?? transform.subscription?.namespace;
    this.release ??= { release: String(entry.releaseName ?? entry.name), namespace };
    const put = (path: string, bytes: Buffer, files = this.#files): string => {
      files.set(childPath(place.folder, `${chartHome}/${path}`), bytes);
      return `./${chartHome}/${path}`;
    };
    const fill = (values: Fields, source: string): Fields => {
      this.#inputs.secrets.add(values);
      this.collector.reads.capabilities ||= toJson(values).includes("Capabilities");
      return filled({ source, values }, [], this.#inputs.cluster).values;
    };
    const putValues = async (stated: unknown, index: number): Promise<string> => {
      const path = String(stated);
      const found = path.startsWith("/") ? undefined : await this.#inputs.find(childPath(place.folder, path));
      if (!found || "failure" in found || found.entry.type !== "file")
        throw place.fail(`: the values file "${path}" is no file of the repository; add it, or correct the path`);
      const bytes = await this.#inputs.read(found);
      const documents = parseMaps(bytes, found.path).map((each) => fill(each, found.path));
      const copy = `${name}-${index}.yaml`;
      const decrypted = this.#inputs.decrypted.get(found.path);
      if (decrypted) put(copy, fileOf(documents.map(decoyOf)), this.decoys);
      this.secretKey ??= decrypted?.secretKey;
      // Kustomize and Helm disagree on words such as "yes", so a file is rewritten only if it must be.
      return put(copy, bytes.includes(opening) ? fileOf(documents) : bytes);
    };

    // Kustomize insists on a chart's values.yaml, which Helm does not.
    put(`${name}/values.yaml`, Buffer.from("{}"));
    for (const [path, bytes] of await this.#chart(entry, place)) put(`${name}/${path}`, bytes);
    const additional: string[] = [];
    for (const each of [additionalValuesFiles].flat()) additional.push(await putValues(each, additional.length + 1));
    const rewritten = {
      name,
      valuesFile: valuesFile ? await putValues(valuesFile, 0) : undefined,
      additionalValuesFiles: additional,
      valuesInline: isRecord(entry.valuesInline) ? fill(entry.valuesInline, place.file) : entry.valuesInline,
    };
    return { ...(await this.#capabilities()), ...passed, ...rewritten };
  }

  async #capabilities(): Promise<Fields> {
    if (!this.collector.reads.capabilities) return {};
    const capabilities = await this.#context.environment.capabilities();
    this.#inputs.record.capabilities = digestOf(capabilities);
    return { kubeVersion: capabilities.kubeVersion, apiVersions: capabilities.apiVersions };
  }

  /** As with kustomize, a copy in the chart home wins over the repository. */
  async #chart({ name, repo, version = "" }: Fields, { folder, file, home, fail }: Place): Promise<BuildFiles> {
    const path = childPath(folder, `${home}/${repo && version ? `${name}-${version}/` : ""}${name}`);
    const found = home.startsWith("/") ? undefined : await this.#inputs.find(path);
    if (found && "entry" in found)
      return withFilledDefaults(await this.collector.chart(found.path), found.path, [], this.#inputs.cluster);
    if (!repo) throw fail(`: there is no chart at ${path}; add it, or correct name or helmGlobals.chartHome`);
    if (!this.#context.environment.allowRemoteBases) throw fail(` is remote; ${remoteRemedy}`);
    const dependency = { name: String(name), repository: String(repo), version: String(version), file };
    const archive = await pullDependency(dependency, this.#context.signal);
    return this.collector.packaged(await packagedFiles(archive, file, this.#inputs), path);
  }
}

interface Place {
  readonly folder: string;
  readonly file: string;
  readonly home: string;
  fail(message: string): BuildError;
}

function fileOf(documents: readonly unknown[]): Buffer {
  return Buffer.from(documents.map(toYamlSafeJson).join("\n---\n"));
}

/** Kustomize reads keys in any case. */
function withSpelling(fields: Fields, keys: readonly string[]): Fields {
  const spelled = (key: string): string => keys.find((each) => foldKey(each) === foldKey(key)) ?? key;
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [spelled(key), value]));
}

function checked(stated: Fields, fail: Place["fail"]): Fields {
  const fields = Object.entries(withSpelling(stated, Object.keys(entryFields))).filter(([, value]) => value);
  for (const [key, value] of fields) {
    const pattern = Object.hasOwn(entryFields, key) ? entryFields[key] : undefined;
    if (!pattern) throw fail(`: "${key}" is unsupported; use only ${Object.keys(entryFields).join(", ")}`);
    if (pattern !== "any" && ![value].flat().every((each) => typeof each === "string" && pattern.test(each)))
      throw fail(`.${key} is not valid; it must be text that matches ${pattern.source}`);
  }
  const entry = Object.fromEntries(fields);
  if (typeof entry.name !== "string") throw fail(" has no name; add the chart's");
  return entry;
}
