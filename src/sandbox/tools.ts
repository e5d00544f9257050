import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf, Problem } from "../api/problem.ts";
import { cacheHome, findProgram, toolsCache } from "../manifest/programs.ts";
import { downloadRelease, releasesFor } from "./releases.ts";

const toolNames = [
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kubectl",
  "kustomize",
  "helm",
  "sops",
] as const;

export type Tools = Record<(typeof toolNames)[number], string>;

/** Shows that a slow step is under way, and how it ended. */
export type ProgressReporter = <T>(title: string, work: () => Promise<T>) => Promise<T>;

const condaPackages = [
  "kubernetes-server=1.34",
  "kubernetes-client=1.34",
  "etcd",
  "kustomize",
  "kubernetes-helm",
  "go-sops",
];

/** Finds the sandbox's programs, installing them into the user's cache the first time. */
export async function ensureTools(progress: ProgressReporter, env: NodeJS.ProcessEnv = process.env): Promise<Tools> {
  // The cached set goes together, whereas a kubectl on PATH may be several releases from the cached server.
  const find = (): Tools | undefined =>
    findAll({ ...env, XDG_CACHE_HOME: "/dev/null" }) ?? findAll({ ...env, PATH: "" }) ?? findAll(env);
  const present = find();
  if (present) return present;

  const failures: string[] = [];
  for (const [origin, install] of installers(env)) {
    try {
      await progress(`Installing Kubernetes, etcd, kustomize, Helm and sops ${origin} (once)`, () =>
        installWith(install, env),
      );
      const installed = find();
      if (installed) return installed;
      failures.push(`${origin}: some programs were not included`);
    } catch (error) {
      failures.push(`${origin}: ${messageOf(error).trim().split("\n").at(-1)}`);
    }
  }
  const missing = toolNames.filter((name) => !findProgram(name, env));
  throw new Problem(
    "ToolsMissing",
    [
      `the sandbox needs ${missing.join(", ")}, which could not be installed`,
      ...failures.map((failure) => `  ${failure}`),
      "Install micromamba and try again, or put those programs on PATH or in a folder named by FLEETSYNC_TOOLS.",
      "To use a cluster you already have instead: fleetsync install && fleetsync run",
    ].join("\n"),
  );
}

function findAll(env: NodeJS.ProcessEnv): Tools | undefined {
  const found = toolNames.map((name) => [name, findProgram(name, env)]);
  return found.every(([, path]) => path) ? Object.fromEntries(found) : undefined;
}

type Install = (prefix: string) => Promise<unknown>;

function installers(env: NodeJS.ProcessEnv): [string, Install][] {
  const viaConda = ["micromamba", "mamba", "conda"].flatMap((name): [string, Install][] => {
    const program = findProgram(name, env);
    if (!program) return [];
    const args = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", ...condaPackages];
    return [
      [
        `with ${name}`,
        (prefix) => promisify(execFile)(program, [...args, "--prefix", prefix], { env, timeout: 1_200_000 }),
      ],
    ];
  });
  const viaDownload: Install = async (prefix) => {
    for (const release of releasesFor(process.platform, process.arch))
      await downloadRelease(release, join(prefix, "bin"));
  };
  return [...viaConda, ["from their projects' releases", viaDownload]];
}

/** Installs beside the final place and then renames, so that an interrupted install leaves nothing half done. */
async function installWith(install: Install, env: NodeJS.ProcessEnv): Promise<void> {
  await mkdir(cacheHome(env), { recursive: true });
  const staging = await mkdtemp(join(cacheHome(env), "installing-"));
  try {
    await install(join(staging, "tools"));
    const target = dirname(toolsCache(env));
    if (findAll({ ...env, PATH: "" })) return; // Another process got there first.
    await rm(target, { recursive: true, force: true });
    await rename(join(staging, "tools"), target);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
