import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Problem } from "../../../api/problem.ts";
import { pacer, Semaphore } from "../../../kube/concurrency.ts";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { loadPaced } from "../../../manifest/load.ts";
import type { Loaded, Manifest, Remark } from "../../../manifest/manifest.ts";
import { findProgram } from "../../../manifest/programs.ts";
import { BuildError } from "./error.ts";
import type { Workspace } from "./workspace.ts";

export interface Invocation {
  readonly program: "kustomize" | "helm" | "sops";
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly workspace: Workspace;
  /** The file that messages name. */
  readonly file: string;
  /** Only then does the program get Git, and this machine's proxy and certificate settings. */
  readonly online?: boolean;
  readonly signal?: AbortSignal;
  readonly seconds?: number;
  /** For output that need not be text. */
  readonly encoding?: "base64";
}

export type Exit = { readonly output: string } | { readonly stderr: string; readonly status: number };

const slots = new Semaphore(Math.min(Math.max(availableParallelism(), 2), 8));
const stderrBytes = 64 * 1024;
const networkSettings = /^(PATH|(https?|no)_proxy|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO)$/i;

/** Runs a program within the limits of a build. Its `stderr` is raw: it may quote anything that the program read. */
export async function runProgram(invocation: Invocation): Promise<Exit> {
  const { program, file, signal } = invocation;
  const path = requireProgram(program, file);
  return slots.run(() => {
    signal?.throwIfAborted();
    return run(path, invocation);
  });
}

/** The path of a program that building `file` needs. */
export function requireProgram(program: Invocation["program"], file: string): string {
  const path = findProgram(program);
  if (path) return path;
  const remedy = "install it on PATH, or in the folder that FLEETSYNC_TOOLS names";
  throw new Problem("ToolsMissing", `${file}: building this needs the program ${program}; ${remedy}`);
}

function run(path: string, invocation: Invocation): Promise<Exit> {
  const { program, workspace, file, signal, seconds = limits.buildSeconds } = invocation;
  const [command = path, ...args] = [...withLimits(seconds), path, ...invocation.args];
  const transient = (what: string): Problem => new Problem("FetchFailed", `${file}: ${program} ${what}`);
  const excessive = (what: string): BuildError => new BuildError(file, `${program} ${what}; divide the build`);

  return new Promise((resolve, reject) => {
    // In a process group of its own, so that stopping it also stops a git that it started.
    const child = spawn(command, args, {
      cwd: workspace.root,
      env: environmentOf(invocation),
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    let failure: unknown;
    const stop = (reason: unknown): void => {
      failure ??= reason;
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has ended already.
      }
    };
    const abort = (): void => stop(signal?.reason);
    const deadline = setTimeout(() => stop(transient(`did not finish in ${seconds} s`)), seconds * 1000);
    signal?.addEventListener("abort", abort);

    const output: Buffer[] = [];
    let size = 0;
    let stderr = "";
    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= limits.buildBytes) output.push(chunk);
      else stop(excessive(`printed more than ${inMebibytes(limits.buildBytes)}`));
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      if (stderr.length < stderrBytes) stderr += chunk;
    });
    child.on("error", (error) => stop(transient(`could not be started: ${error.message}`)));
    child.on("close", (status, killedBy) => {
      clearTimeout(deadline);
      signal?.removeEventListener("abort", abort);
      if (failure) reject(failure);
      else if (killedBy) reject(transient(`was stopped by ${killedBy}`));
      else if (status === 0) resolve({ output: Buffer.concat(output).toString(invocation.encoding) });
      else if (/^fatal error: .*(out of|cannot allocate) memory/m.test(stderr))
        reject(excessive(`needs more than ${inMebibytes(limits.buildMemory)} of memory`));
      else
        resolve({
          stderr: stderr.replaceAll(`${workspace.root}/`, "").replaceAll(workspace.root, "."),
          status: status ?? 1,
        });
    });
  });
}

/** Node cannot set a child's limits, but a shell can. The one on processor time ends a build that outlives us. */
function withLimits(seconds: number): string[] {
  const script = `{ ulimit -d ${limits.buildMemory / 1024}; ulimit -t ${Math.ceil(seconds) * 4}; } 2>&-; exec "$@"`;
  return existsSync("/bin/sh") ? ["/bin/sh", "-c", script, "sh"] : [];
}

function environmentOf({ workspace: { home }, online, env }: Invocation): NodeJS.ProcessEnv {
  const inherited = online ? Object.entries(process.env).filter(([name]) => networkSettings.test(name)) : [];
  return {
    PATH: "/dev/null",
    ...Object.fromEntries(inherited),
    HOME: home,
    TMPDIR: home,
    TZ: "UTC",
    KUBECONFIG: "/dev/null",
    GOMEMLIMIT: String(limits.buildMemory / 2),
    GIT_ALLOW_PROTOCOL: "http:https",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    ...env,
  };
}

export function loadKustomizeOutput(output: string, file: string): Promise<Loaded> {
  return loadOutput(output.split(/^---\n/m).map((text) => ({ text, file })));
}

/**
 * Reads what a program printed. Origins have no line, since lines of the output are in no file. `known` holds the
 * documents of its earlier runs, by file and text.
 */
export async function loadOutput(
  documents: Iterable<{ text: string; file: string }>,
  known?: Map<string, Loaded>,
): Promise<Loaded> {
  const manifests: Manifest[] = [];
  const errors: Remark[] = [];
  const warnings: Remark[] = [];
  const pace = pacer();
  let size = 0;
  for (const { text, file } of documents) {
    const loaded = known?.get(`${file}\n${text}`) ?? (await loadPaced(Buffer.from(text), file, pace));
    known?.set(`${file}\n${text}`, loaded);
    const origin = { file };
    // Each has an origin of its own, by which its turn among hooks and waves is looked up.
    for (const { object } of loaded.manifests) manifests.push({ object, origin: { file } });
    for (const { message } of loaded.errors) errors.push({ origin, message: `in its output, ${message}` });
    for (const { message } of loaded.warnings) warnings.push({ origin, message });
    if (loaded.skipped.length > 0)
      errors.push({ origin, message: "its output holds something that is no Kubernetes object; correct or remove it" });
    size += loaded.size;
    await pace();
  }
  return { manifests, errors, warnings, skipped: [], size };
}
