import { posix } from "node:path";
import { toYamlSafeJson } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { loadManifests } from "../../../manifest/load.ts";
import type { Remark } from "../../../manifest/manifest.ts";
import { leavesOf } from "../../../manifest/secret-text.ts";
import { childPath, type ResolvedEntry } from "../../../manifest/tree.ts";
import { BuildError, remoteRemedy } from "../builder/error.ts";
import { type Inputs, parseMap } from "../builder/inputs.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import { kustomizationNames } from "../walk.ts";
import type { HelmCharts } from "./helm-charts.ts";
import {
  fieldsWithoutFiles,
  foldKey,
  isFetchable,
  isRemote,
  kustomizationShape,
  mapReferences,
  pluginShapes,
  type Shape,
  type Use,
} from "./references.ts";

/** The kustomization in which a reference stands. */
interface Referrer {
  readonly folder: string;
  readonly file: string;
}

const faults = {
  missing: "does not exist; add it or correct the path",
  outside: "leads out of the repository; copy it in",
  loop: "leads in a circle of symlinks; correct them",
  submodule: "is in a submodule that was not read; copy its files in",
};

const maxPluginDepth = 20;

/**
 * Collects the files that a kustomization can reach. Each kustomization is written afresh with the references that
 * were checked, so kustomize cannot read one in a way that we did not.
 */
export class KustomizationCollector {
  readonly files: BuildFiles = new Map();
  /** The files that should hold objects. */
  readonly resources = new Set<string>();
  readonly warnings: Remark[] = [];
  readonly #inputs: Inputs;
  readonly #charts: HelmCharts;
  readonly #allowsRemote: boolean;
  readonly #visited = new Set<string>();
  /** Each remote reference, with the path that kustomize would take it for. */
  readonly #remotes: { path: string; file: string; field: string }[] = [];

  constructor(inputs: Inputs, allowsRemote: boolean, charts: HelmCharts) {
    this.#charts = charts;
    this.#inputs = inputs;
    this.#allowsRemote = allowsRemote;
  }

  get isRemote(): boolean {
    return this.#remotes.length > 0;
  }

  /** For when all is collected. Files that came as data must not pass for a base, whose references nobody checked. */
  checkRemotes(): void {
    for (const { path, file, field } of this.#remotes) {
      if ([...this.files.keys()].some((name) => `${name}/`.startsWith(`${path}/`)))
        throw new BuildError(file, `${field} is both an address and a path; start it with ./ or rename the folder`);
    }
  }

  /** Returns the path of the folder's kustomization file. */
  async add(folder: string, replacedFields: Record<string, unknown> = {}): Promise<string> {
    this.#visited.add(folder);
    const { file, content } = await this.#kustomizationIn(folder);
    const kustomization = { ...content, ...replacedFields };
    this.#inputs.secrets.addStrayKeys(kustomization, "notPlain");
    for (const key of Object.keys(kustomization)) {
      if (fieldsWithoutFiles.has(foldKey(key)) || Object.hasOwn(kustomizationShape, foldKey(key))) continue;
      if (["helmcharts", "helmglobals"].includes(foldKey(key))) continue;
      if (foldKey(key).startsWith("helm")) throw new BuildError(file, `${key} is unsupported; use helmCharts`);
      throw new BuildError(file, `"${key}" is no field of a kustomization; correct or remove it`);
    }
    const withCharts = await this.#charts.add(kustomization, folder, file);
    this.files.set(
      file,
      Buffer.from(toYamlSafeJson(await this.#follow(withCharts, kustomizationShape, "", { folder, file }))),
    );
    return file;
  }

  async #kustomizationIn(folder: string): Promise<{ file: string; content: Record<string, unknown> }> {
    const found: { file: string; content: Record<string, unknown> }[] = [];
    for (const file of kustomizationNames.map((name) => childPath(folder, name))) {
      const target = await this.#inputs.find(file);
      if ("failure" in target && target.failure !== "missing")
        throw new BuildError(file, `it ${faults[target.failure]}`);
      if ("entry" in target && target.entry.type === "file")
        found.push({ file, content: parseMap(await this.#inputs.read(target), file) });
    }
    const [only, second] = found;
    if (!only) throw new BuildError(folder, "this folder is used as a base and has no kustomization.yaml; add one");
    if (second) throw new BuildError(second.file, `${only.file} exists too; remove one`);
    return only;
  }

  #follow(value: Record<string, unknown>, shape: Shape, field: string, referrer: Referrer): Promise<unknown> {
    for (const literal of leavesOf(value, /^literals$/i)) this.#inputs.secrets.addValue(literal);
    return mapReferences(value, shape, field, (reference, use, at) => this.#reference(reference, use, at, referrer));
  }

  async #reference(reference: string, use: Use, field: string, referrer: Referrer): Promise<string | string[]> {
    if (use === "plugin") return this.#plugins(reference, field, referrer);
    if (use === "patch" && isInline(reference)) return reference;
    const keyLength = use === "keyedData" ? reference.indexOf("=") + 1 : 0;
    const path = reference.slice(keyLength);
    if (isRemote(path)) {
      if (/^(git::)?file:/i.test(path)) throw new BuildError(referrer.file, `${field} ${faults.outside}`);
      if (!this.#allowsRemote) throw new BuildError(referrer.file, `${field} is remote; ${remoteRemedy}`);
      if (!isFetchable(path))
        throw new BuildError(referrer.file, `${field} must be an HTTP(S) URL with no ".." in its path; correct it`);
      this.#remotes.push({ path: posix.join(referrer.folder, path).replace(/\/$/, ""), file: referrer.file, field });
      return reference;
    }

    const isData = use === "data" || use === "keyedData";
    const isSecret = isData && !/^configMapGenerator/i.test(field);
    // What stands in place of a Secret's file is often its value, as in `files: [password=VALUE]`.
    const named = isSecret ? field : `${field} "${path}"`;
    const target = await this.#locate(path, field, referrer, named);
    if (target.entry.type === "folder") {
      if (use !== "resource") throw new BuildError(referrer.file, `${named} is a folder; name a file`);
      if (!this.#visited.has(target.path)) await this.add(target.path);
      return `./${posix.relative(`/${referrer.folder}`, `/${target.path}`)}`;
    }
    const inside = posix.relative(`/${referrer.folder}`, posix.join("/", referrer.folder, path));
    if (inside.startsWith("../")) {
      const remedy = "move it here, or give its folder a kustomization and name that";
      throw new BuildError(referrer.file, `${named} is a file outside the kustomization's folder; ${remedy}`);
    }
    const copy = childPath(referrer.folder, inside);
    const bytes = this.files.get(copy) ?? (await this.#inputs.read(target));
    this.files.set(copy, bytes);
    if (use === "resource") this.resources.add(copy);
    if (isSecret) this.#inputs.secrets.add(bytes.toString());
    else if (isData) this.#inputs.secrets.addValue(bytes.toString());
    if (isSecret && use === "data") this.warnings.push(...findWrappedLines(bytes, copy));
    // With "./" in front, no name can pass for a Git address.
    return `${reference.slice(0, keyLength)}./${inside}`;
  }

  async #locate(
    path: string,
    field: string,
    { folder, file }: Referrer,
    named = `${field} "${path}"`,
  ): Promise<ResolvedEntry> {
    const fault = (failure: keyof typeof faults): BuildError => new BuildError(file, `${named} ${faults[failure]}`);
    if (isInline(path)) throw new BuildError(file, `${field} must be a path`);
    if (path.startsWith("/")) throw fault("outside");
    const target = await this.#inputs.find(childPath(folder, path));
    if ("failure" in target) throw fault(target.failure);
    if (target.entry.type === "submodule") throw fault("submodule");
    return target;
  }

  /** Gives each configuration back inline. The files that it names are read from the kustomization's folder. */
  async #plugins(reference: string, field: string, referrer: Referrer): Promise<string[]> {
    const inline: string[] = [];
    for (const config of await this.#configurations(reference, field, referrer, 0)) {
      const shape = config.apiVersion === "builtin" && pluginShapes.get(config.kind);
      if (!shape)
        throw new BuildError(
          referrer.file,
          `${field}: ${config.kind} is a plugin, and plugins are not run; commit its output`,
        );
      inline.push(toYamlSafeJson(await this.#follow(config, shape, field, referrer)));
    }
    return inline;
  }

  async #configurations(reference: string, field: string, referrer: Referrer, depth: number): Promise<KubeObject[]> {
    if (isInline(reference)) return objectsIn(Buffer.from(reference), `${referrer.file} ${field}`);
    if (isRemote(reference)) throw new BuildError(referrer.file, `${field} is remote; copy it into the repository`);
    const target = await this.#locate(reference, field, referrer);
    if (target.entry.type === "file") return objectsIn(await this.#inputs.read(target), target.path);

    // Anything more than a list could rewrite the configurations after they were checked.
    const { file, content } = await this.#kustomizationIn(target.path);
    const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, resources, ...others } = content;
    if (!Array.isArray(resources) || Object.keys(others).length > 0 || depth > maxPluginDepth)
      throw new BuildError(
        file,
        "a folder of generators or transformers may only list them as resources, in no circle",
      );
    const configs: KubeObject[] = [];
    for (const [index, resource] of resources.entries()) {
      const inner = { folder: target.path, file };
      configs.push(...(await this.#configurations(String(resource), `resources[${index}]`, inner, depth + 1)));
    }
    return configs;
  }
}

/** Kustomize makes a key of a line that has no value, and a Secret's keys are shown in plans. */
function findWrappedLines(env: Buffer, file: string): Remark[] {
  const index = env
    .toString()
    .split("\n")
    .findIndex((line) => /^\s*[^\s#=][^=]*(==\s*)?$/.test(line));
  const message = "this line has no value, so all of it becomes a key, which is not secret; join it to the line before";
  return index < 0 ? [] : [{ origin: { file, line: index + 1 }, message }];
}

function isInline(reference: string): boolean {
  return /\n|^\s*\{/.test(reference);
}

function objectsIn(bytes: Buffer, file: string): KubeObject[] {
  const { manifests, errors, skipped } = loadManifests(bytes, file);
  if (errors[0]) throw new BuildError(errors[0].origin, errors[0].message);
  if (skipped[0]) throw new BuildError(skipped[0].origin, "a generator or transformer needs apiVersion and kind");
  return manifests.map(({ object }) => object);
}
