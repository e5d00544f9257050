import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { complete } from "../../src/cli/completion/complete.ts";
import { examples } from "../../src/cli/examples.ts";
import { createProgram } from "../../src/cli/program.ts";
import { findProgram } from "../../src/manifest/programs.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { executable, fleetsync } from "../support/cli.ts";

const scratch = scratchFolder();
symlinkSync(executable, join(scratch.path, "fleetsync"));
afterAll(() => scratch.remove());

const everyCommand = (command, path = "") => [
  [path, command],
  ...command.commands
    .filter((child) => child.name() !== "__complete")
    .flatMap((child) => everyCommand(child, `${path} ${child.name()}`.trim())),
];

/** A command with arguments, such as `curations`, also runs by itself when it has subcommands. */
const isRunnable = ({ commands, registeredArguments }) => commands.length === 0 || registeredArguments.length > 0;

/** Parses a command line as the program does, runs nothing, and gives the command that it reached. */
function reach(line) {
  const program = createProgram();
  const reached = [];
  for (const [path, command] of everyCommand(program)) {
    command.exitOverride().configureOutput({ writeErr: () => {} });
    if (isRunnable(command)) command.action(() => reached.push(path));
  }
  const words = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ""));
  program.parse(words, { from: "user" });
  return reached[0];
}

test("every command has an example in src/cli/examples.ts", () => {
  const commands = everyCommand(createProgram()).filter(([path, command]) => !path || isRunnable(command));
  expect(Object.keys(examples).sort()).toEqual(commands.map(([path]) => path).sort());
});

test("every example is a valid use of its own command", () => {
  for (const [path, lines] of Object.entries(examples)) {
    for (const line of Object.values(lines)) {
      const reached = [...line.matchAll(/(?:^|[ (])fleetsync ([^|&>)]+)/g)].map(([, words]) => reach(words));
      expect(reached, line).toContainEqual(path || expect.any(String));
    }
  }
  expect(() => reach("doctor --no-such-flag")).toThrow("unknown option");
});

test("help shows a command's examples, and a group's", async () => {
  const [own, group] = await Promise.all([fleetsync(["run", "--help"]), fleetsync(["help", "clusters"])]);
  expect(own.stdout).toContain("Examples:\n  # Run one of several replicas\n  fleetsync run --leader-elect");
  expect(group.stdout).toContain("fleetsync clusters accept east");
});

test.each([
  ["clusters ", ["list", "export", "token", "accept", "help"]],
  ["-n doctor doc", ["doctor"]],
  ["__", []],
  ["help clusters t", ["token"]],
  ["uninstall --d", ["--dry-run"]],
  ["status --cont", ["--context"]],
  ["status -o ", ["json", "yaml"]],
  ["status --output=y", ["--output=yaml"]],
  ["status --output = y", ["yaml"]],
  ["status --output =", ["json", "yaml"]],
  ["completion z", ["zsh"]],
  ["render ", []],
  ["run --cache-dir ", []],
])("completing %j", (line, expected) => {
  expect(complete(createProgram(), line.split(" ")).map(({ word }) => word)).toEqual(expected);
});

const shells = {
  bash: "source <(fleetsync completion bash); COMP_WORDS=(fleetsync clusters ac) COMP_CWORD=2; _fleetsync; echo $COMPREPLY",
  // The completion system needs a terminal, so its two entry points are stood in for.
  zsh: "compdef() { run=$1 }; _describe() { print -l $candidates }; source <(fleetsync completion zsh); words=(fleetsync clusters ac) CURRENT=3; $run",
  fish: "fleetsync completion fish | source; complete -C 'fleetsync clusters ac'",
};

for (const [shell, script] of Object.entries(shells)) {
  test.skipIf(!findProgram(shell))(`${shell} completes through the program`, async () => {
    const env = { PATH: `${scratch.path}:${process.env.PATH}`, HOME: scratch.path };
    const { stdout, stderr } = await promisify(execFile)(findProgram(shell), ["-c", script], { env });
    expect([stdout, stderr]).toEqual([expect.stringMatching(/^accept\b.*\n$/), ""]);
  });
}
