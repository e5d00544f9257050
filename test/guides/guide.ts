import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

/** A guide's `sh` blocks, each with the lines of the `text` block that follows it. */
export function stepsOf(markdown) {
  const steps = [];
  for (const [, language, body] of markdown.matchAll(/^```(\w*)\n(.*?)^```$/gms)) {
    if (language === "sh") steps.push({ commands: body, promised: [] });
    if (language === "text") steps.at(-1).promised.push(...body.split("\n").filter((line) => /[^\s…]/.test(line)));
  }
  return steps;
}

/** The first promised line that the output lacks, taking them in order. Spacing is free, and `…` matches anything. */
export function firstMissing(promised, output) {
  const squeezed = (line) => line.trim().replace(/\s+/g, " ");
  let rest = output.split("\n").map(squeezed);
  return promised.find((line) => {
    const literals = squeezed(line)
      .split("…")
      .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    const pattern = new RegExp(`^${literals.join(".*")}$`);
    const at = rest.findIndex((each) => pattern.test(each));
    rest = rest.slice(at + 1);
    return at < 0;
  });
}

const separator = "--- next block ---";

/** Runs blocks in one bash, up to the first command that fails, and gives the output of each that began. */
export async function paste(preamble, blocks, { env, cwd, timeout }) {
  const script = [
    "exec 2>&1; set -euo pipefail; shopt -s expand_aliases",
    preamble,
    ...blocks.flatMap((block) => [`echo '${separator}'`, block]),
  ].join("\n");
  const shell = spawn("bash", ["-c", script], { env, cwd, detached: true, stdio: ["ignore", "pipe", "inherit"] });
  // The whole group, since a guide that fails leaves its background jobs behind.
  const endGroup = () => {
    try {
      process.kill(-shell.pid);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  };
  const deadline = setTimeout(endGroup, timeout);
  const output = text(shell.stdout);
  const [code, signal] = await once(shell, "exit");
  clearTimeout(deadline);
  endGroup();
  return { status: code ?? signal, outputs: (await output).split(`${separator}\n`).slice(1) };
}
