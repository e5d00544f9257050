import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { isRecord } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { BuildError } from "../builder/error.ts";
import { parseMap } from "../builder/inputs.ts";
import { runProgram } from "../builder/program.ts";
import { redactError } from "../builder/redact.ts";
import { type BuildFiles, inWorkspace } from "../builder/workspace.ts";

export interface Dependency {
  readonly name: string;
  readonly repository: string;
  /** The lock file's version, if there is one. */
  readonly version: string;
  /** The file that declares it. */
  readonly file: string;
}

export function dependenciesOf(files: BuildFiles, pathOf: (name: string) => string): Dependency[] {
  const listedIn = (...names: string[]): Dependency[] =>
    names.flatMap((source) => {
      const file = pathOf(source);
      const { dependencies } = parseMap(files.get(source) ?? Buffer.alloc(0), file);
      return (Array.isArray(dependencies) ? dependencies : []).filter(isRecord).map((entry) => {
        const [name = "", repository = "", version = ""] = [entry.name, entry.repository, entry.version].map((value) =>
          String(value ?? ""),
        );
        if (!/^\w[\w.-]*$/.test(name)) throw new BuildError(file, "every dependency needs a name that is one word");
        return { name, repository, version, file };
      });
    });
  const locked = listedIn("Chart.lock", "requirements.lock");
  return listedIn("Chart.yaml", "requirements.yaml").map((dependency) => {
    const pin = locked.find(({ name, repository }) => name === dependency.name && repository === dependency.repository);
    return { ...dependency, version: pin?.version ?? dependency.version };
  });
}

/** Fetches one dependency's archive from an HTTP or OCI repository, with no credentials. */
export function pullDependency({ name, repository, version, file }: Dependency, signal?: AbortSignal): Promise<Buffer> {
  const source = repository.startsWith("oci:")
    ? [`${repository.replace(/\/$/, "")}/${name}`]
    : [name, `--repo=${repository}`];
  return inWorkspace(new Map(), async (workspace) => {
    const args = ["pull", ...source, `--version=${version}`];
    const exit = await runProgram({ program: "helm", args, workspace, file, signal, online: true });
    const [archive] = await readdir(workspace.root);
    if ("output" in exit && archive) return readFile(join(workspace.root, archive));
    const cause = redactError("stderr" in exit ? exit.stderr : "");
    throw new Problem("FetchFailed", `${file}: cannot fetch the dependency ${name}: ${cause}`);
  });
}
