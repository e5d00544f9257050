import { Command } from "commander";
import { expect, test, vi } from "vitest";
import { lazily } from "../../src/cli/options.ts";
import { createProgram } from "../../src/cli/program.ts";

/** What an unset shell variable makes of a command line. */

test.each([
  [["approve", "team/shop", "--yes", "--revision", ""], "--revision"],
  [["clusters", "accept", "east", "--yes", "--request", ""], "--request"],
])("%j is refused before it reaches a cluster", async (args, flag) => {
  const program = createProgram();
  const quieten = (command) =>
    command
      .exitOverride()
      .configureOutput({ writeErr() {} })
      .commands.forEach(quieten);
  quieten(program);
  const parsing = program.parseAsync(["--kubeconfig", "/dev/null", ...args], { from: "user" });
  await expect(parsing).rejects.toThrow(new RegExp(`${flag}.*It is empty`));
});

test.each([
  ["", {}],
  ["team", { namespace: "team" }],
])("-n %j gives an action the flags %j", async (namespace, flags) => {
  const action = vi.fn();
  const program = new Command().option("-n, --namespace <name>");
  program.command("pause").action(lazily(async () => action));
  await program.parseAsync(["pause", "-n", namespace], { from: "user" });
  expect(action.mock.calls).toEqual([[flags]]);
});
