import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { chmod, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../api/problem.ts";

/** One program, as its own project publishes it. */
export interface ToolRelease {
  readonly program: string;
  readonly url: string;
  readonly checksumUrl: string;
  /** The program's path inside a tarball. Absent when the download is the program itself. */
  readonly member?: string;
}

export function releasesFor(platform: string, nodeArch: string): ToolRelease[] {
  if (platform !== "linux") throw new Error("Kubernetes publishes its servers for Linux only");
  const arch = nodeArch === "x64" ? "amd64" : nodeArch;
  const etcd = "https://github.com/etcd-io/etcd/releases/download/v3.5.21";
  const kustomize = "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1";
  const helm = `https://get.helm.sh/helm-v4.2.0-linux-${arch}.tar.gz`;
  const sops = "https://github.com/getsops/sops/releases/download/v3.13.1/sops-v3.13.1";
  return [
    ...["kube-apiserver", "kube-controller-manager", "kubectl"].map((program) => {
      const url = `https://dl.k8s.io/release/v1.34.3/bin/linux/${arch}/${program}`;
      return { program, url, checksumUrl: `${url}.sha256` };
    }),
    {
      program: "etcd",
      url: `${etcd}/etcd-v3.5.21-linux-${arch}.tar.gz`,
      checksumUrl: `${etcd}/SHA256SUMS`,
      member: `etcd-v3.5.21-linux-${arch}/etcd`,
    },
    {
      program: "kustomize",
      url: `${kustomize}/kustomize_v5.8.1_linux_${arch}.tar.gz`,
      checksumUrl: `${kustomize}/checksums.txt`,
      member: "kustomize",
    },
    { program: "helm", url: helm, checksumUrl: `${helm}.sha256sum`, member: `linux-${arch}/helm` },
    { program: "sops", url: `${sops}.linux.${arch}`, checksumUrl: `${sops}.checksums.txt` },
  ];
}

export async function downloadRelease(
  { program, url, checksumUrl, member }: ToolRelease,
  folder: string,
): Promise<void> {
  const lines = (await download(checksumUrl)).toString().trim().split("\n");
  const line = lines.length === 1 ? lines[0] : lines.find((candidate) => candidate.trim().endsWith(basename(url)));
  const bytes = await download(url);
  if (line?.split(/\s/)[0] !== createHash("sha256").update(bytes).digest("hex")) {
    throw new Error(`${url} does not match its published checksum`);
  }

  const unpacked = join(folder, `${program}.download`);
  await mkdir(unpacked, { recursive: true });
  await writeFile(join(unpacked, "payload"), bytes);
  if (member) await promisify(execFile)("tar", ["-xzf", "payload", member], { cwd: unpacked });
  await rename(join(unpacked, member ?? "payload"), join(folder, program));
  await chmod(join(folder, program), 0o755);
  await rm(unpacked, { recursive: true });
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(600_000) }).catch((error: Error) => {
    throw new Error(`cannot download ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`cannot download ${url}: status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
