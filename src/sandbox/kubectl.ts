import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { Problem } from "../api/problem.ts";

/** Runs kubectl and gives its standard output. A failure throws, with its standard error as the message. */
export type Kubectl = (args: readonly string[], input?: string | Buffer) => Promise<string>;

export function kubectlFor(program: string, kubeconfig: string): Kubectl {
  const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: join(dirname(kubeconfig), "kubectl-cache") };
  return (args, input) =>
    new Promise((resolve, reject) => {
      const child = execFile(program, args, { env, maxBuffer: 1 << 28, timeout: 300_000 }, (error, stdout, stderr) => {
        if (error) reject(new Problem("KubectlFailed", `kubectl ${args.join(" ")}: ${stderr.trim() || error.message}`));
        else resolve(stdout.trimEnd());
      });
      child.stdin?.on("error", () => {}).end(input);
    });
}
