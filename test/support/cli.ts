import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";

export const executable = fileURLToPath(new URL("../../bin/fleetsync.js", import.meta.url));

/** Runs the built command. It resolves whatever the exit status, so that a test can assert on it. */
export function fleetsync(args, { env, input, cwd } = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, ...env }, cwd, maxBuffer: 1 << 28, timeout: 110_000 };
    const child = execFile(process.execPath, [executable, ...args], options, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}
