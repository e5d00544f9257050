import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Problem } from "../../api/problem.ts";
import { findProgram } from "../../manifest/programs.ts";
import type { Signed } from "./signed-object.ts";

const timeout = 30_000;

/** Why the signature is refused, or undefined if it is good. It asks OpenSSH what Git asks. */
export async function sshFault(
  { signature, payload }: Signed,
  signers: readonly string[],
): Promise<string | undefined> {
  const folder = await mkdtemp(join(tmpdir(), "fleetsync-verify-"));
  const sshKeygen = (...args: string[]): Promise<string | undefined> =>
    run(folder, ["-s", "signature", "-Y", ...args], payload);
  try {
    await writeFile(join(folder, "signature"), signature);
    await writeFile(join(folder, "signers"), signers.map((line) => `${line}\n`).join(""));
    const principals = (await sshKeygen("find-principals", "-f", "signers"))?.split(/[\n,]/).filter(Boolean);
    for (const principal of principals ?? [])
      if ((await sshKeygen("verify", "-f", "signers", "-n", "git", "-I", principal)) !== undefined) return undefined;
    const fingerprint = /SHA256:\S+/.exec((await sshKeygen("check-novalidate", "-n", "git")) ?? "")?.[0];
    return fingerprint
      ? `is signed by the SSH key ${fingerprint}, which is not allowed`
      : "has an SSH signature that is not valid";
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** What it prints, or undefined if its answer is no. It throws if there is no answer. */
function run(cwd: string, args: readonly string[], input: Buffer): Promise<string | undefined> {
  const program = findProgram("ssh-keygen");
  if (!program)
    throw new Problem("ToolsMissing", "SSH signatures are checked by ssh-keygen; install OpenSSH 8.2 or later");
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd, env: {}, timeout }, (error, stdout, stderr) => {
      // It exits with the same status for this as for a bad signature.
      if (stderr.startsWith("No user exists"))
        reject(
          new Problem("ToolsMissing", "ssh-keygen runs only as a user who is in /etc/passwd; run fleetsync as one"),
        );
      else if (error && typeof error.code !== "number") reject(error);
      else resolve(error ? undefined : stdout);
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}
