import ignore from "ignore";
import { annotations } from "../../../api/keys.ts";
import { isLfsPointer, lfsPointerFault } from "../../../manifest/lfs.ts";
import type { Remark } from "../../../manifest/manifest.ts";
import { childPath, type ResolvedEntry } from "../../../manifest/tree.ts";
import { BuildError, remoteRemedy } from "../builder/error.ts";
import { type BuildContext, type Inputs, parseMap } from "../builder/inputs.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import { isEncrypted } from "../sops/marker.ts";
import { linkFaults } from "../walk.ts";
import { packagedFiles, packChart } from "./archive.ts";
import { type Dependency, dependenciesOf, pullDependency } from "./dependencies.ts";
import { refersOutside } from "./schema.ts";
import { kindsNamedIn } from "./unreadable-apis.ts";

const maxChartDepth = 10;

/** Collects a chart and its dependencies into files from which Helm can reach nothing else. */
export class ChartCollector {
  readonly warnings: Remark[] = [];
  /** Whether any template, or any value that may be used as one, asks about the cluster, the time or the event. */
  readonly reads = { capabilities: false, clock: false, event: false };
  /** The kinds that a template could ask about. */
  readonly kindsNamed = new Set<string>();
  readonly #inputs: Inputs;
  readonly #context: BuildContext;

  constructor(inputs: Inputs, context: BuildContext) {
    this.#inputs = inputs;
    this.#context = context;
  }

  /** The chart's files, by their paths from its folder. */
  async chart(folder: string): Promise<BuildFiles> {
    return this.#checked(await this.#withDependencies(folder, 0), folder, 0);
  }

  /** Likewise for a chart that came as an archive, which holds its dependencies. */
  packaged(files: BuildFiles, name: string): Promise<BuildFiles> {
    return this.#checked(files, name, 0);
  }

  async #withDependencies(folder: string, depth: number): Promise<BuildFiles> {
    const files = await this.#readFolder(folder);
    if (!files.has("Chart.yaml"))
      throw new BuildError(folder, "this is used as a chart and has no Chart.yaml; add one");
    const dependencies = dependenciesOf(files, (name) => childPath(folder, name));
    const vendored = dependencies.length > 0 ? await this.#subchartNames(files, folder) : new Set();
    const added = new Set<string>();
    for (const [index, dependency] of dependencies.entries()) {
      const key = `${dependency.name} ${dependency.repository} ${dependency.version}`;
      if (vendored.has(dependency.name) || added.has(key)) continue;
      added.add(key);
      files.set(`charts/${dependency.name}-${index}.tgz`, await this.#obtain(dependency, folder, depth));
    }
    return files;
  }

  async #obtain(dependency: Dependency, folder: string, depth: number): Promise<Buffer> {
    const { name, repository, file } = dependency;
    const fault = (message: string): BuildError => new BuildError(file, `the dependency ${name} ${message}`);
    if (/^(https?|oci):\/\//.test(repository)) {
      if (!this.#context.environment.allowRemoteBases) throw fault(`is remote and not in charts/; ${remoteRemedy}`);
      return pullDependency(dependency, this.#context.signal);
    }
    if (!repository.startsWith("file://")) throw fault("is not in charts/; put it there, or give its repository's URL");
    const path = repository.slice("file://".length);
    const target = path.startsWith("/") ? undefined : await this.#inputs.find(childPath(folder, path));
    if (!target || "failure" in target)
      throw fault("is not in the repository; copy it into charts/, or correct the path");
    if (depth >= maxChartDepth) throw fault("depends on itself; remove it");
    return packChart(await this.#withDependencies(target.path, depth + 1));
  }

  async #subchartNames(files: BuildFiles, folder: string): Promise<Set<unknown>> {
    const names = new Set<unknown>();
    for (const [name, bytes] of files) {
      const file = childPath(folder, name);
      if (/^charts\/[^/]+\/Chart\.yaml$/.test(name)) names.add(parseMap(bytes, file).name);
      if (!/^charts\/[^/]+\.tgz$/.test(name)) continue;
      const packaged = await packagedFiles(bytes, file, this.#inputs);
      names.add(parseMap(packaged.get("Chart.yaml") ?? Buffer.alloc(0), file).name);
    }
    return names;
  }

  async #readFolder(folder: string): Promise<BuildFiles> {
    const files: BuildFiles = new Map();
    const isIgnored = await this.#helmIgnore(folder);
    const visit = async (current: ResolvedEntry, relative: string, parents: readonly string[]): Promise<void> => {
      if (current.entry.type === "submodule")
        throw new BuildError(current.path, "this submodule was not read; copy its files in");
      if (parents.includes(current.path))
        throw new BuildError(childPath(folder, relative), `${linkFaults.loop}; remove it`);
      for (const name of await this.#inputs.list(current)) {
        const [path, inChart] = [childPath(current.path, name), childPath(relative, name)];
        if (name.startsWith("..") || isIgnored?.(inChart)) continue;
        const child = await this.#inputs.find(path);
        if ("failure" in child)
          throw new BuildError(path, `${linkFaults[child.failure]}; remove it, or list it in .helmignore`);
        if (child.entry.type === "file") files.set(inChart, await this.#readFile(child, inChart));
        else if (!isIgnored?.(`${inChart}/`)) await visit(child, inChart, [...parents, current.path]);
      }
    };
    const root = await this.#inputs.find(folder);
    if ("entry" in root) await visit(root, "", []);
    // It has been applied, and Helm would apply it again to the dependencies that we add.
    if (isIgnored) files.delete(".helmignore");
    return files;
  }

  /** Helm reads some files always, and the others, such as a logo, only if a template asks. */
  async #readFile(file: ResolvedEntry, inChart: string): Promise<Buffer> {
    const isAlwaysRead = /^(charts\/[^/]+\/)*((templates|crds)\/|(Chart|values)\.yaml$|charts\/[^/]+\.tgz$)/.test(
      inChart,
    );
    const bytes = await this.#inputs.readAsStored(file);
    if (isAlwaysRead && isLfsPointer(bytes)) throw new BuildError(file.path, lfsPointerFault);
    if (isAlwaysRead && isEncrypted(bytes)) {
      const remedy = `keep the secret values in a file that ${annotations.valuesFiles} names`;
      throw new BuildError(file.path, `a chart's own files are not decrypted; ${remedy}`);
    }
    const message = `${lfsPointerFault} if a template uses it, or else list it in .helmignore`;
    if (isLfsPointer(bytes)) this.warnings.push({ origin: { file: file.path }, message });
    return bytes;
  }

  /** Undefined leaves the file to Helm, whose "!" does not mean what Git's does. */
  async #helmIgnore(folder: string): Promise<((path: string) => boolean) | undefined> {
    const found = await this.#inputs.find(childPath(folder, ".helmignore"));
    if ("failure" in found || found.entry.type !== "file") return undefined;
    const patterns = (await this.#inputs.read(found))
      .toString()
      .split("\n")
      .map((line) => line.trim());
    if (patterns.some((pattern) => pattern.startsWith("!"))) return undefined;
    const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
    return (path) => rules.ignores(path);
  }

  /** Looks into every file, those in archives too, and leaves out schemas that would send Helm elsewhere. */
  async #checked(files: BuildFiles, folder: string, depth: number): Promise<BuildFiles> {
    const checked: BuildFiles = new Map();
    for (const [name, bytes] of files) {
      const file = childPath(folder, name);
      if (/^(charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/.test(name)) {
        if (depth >= maxChartDepth)
          throw new BuildError(file, `charts nest more than ${maxChartDepth} deep; flatten them`);
        const packaged = await packagedFiles(bytes, file, this.#inputs);
        checked.set(name, await packChart(await this.#checked(packaged, file, depth + 1)));
      } else if (/(^|\/)values\.schema\.json$/.test(name) && refersOutside(bytes)) {
        const message = "values are not checked against this schema, as it is not self-contained JSON";
        this.warnings.push({ origin: { file }, message });
      } else {
        this.reads.capabilities ||= bytes.includes("Capabilities") || bytes.includes("kubeVersion");
        this.reads.event ||= bytes.includes("IsUpgrade") || bytes.includes("IsInstall");
        this.reads.clock ||= bytes.includes("now") && /\{\{[^}]{0,200}\bnow\b/.test(bytes.toString());
        if (/(^|\/)(templates\/|values\.yaml$)/.test(name))
          for (const kind of kindsNamedIn(bytes.toString())) this.kindsNamed.add(kind);
        checked.set(name, bytes);
      }
    }
    return checked;
  }
}
