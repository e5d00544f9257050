import { createProgram } from "./program.ts";

// A reader such as `head` may leave early, which is no failure of ours.
process.stdout.on("error", () => process.exit());

try {
  await createProgram().parseAsync();
} catch (error) {
  const [{ describeFailure }, { printable }] = await Promise.all([import("./failure.ts"), import("./terminal.ts")]);
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  console.error(isBug ? error : `fleetsync: ${printable(describeFailure(error))}`);
  // A command may have chosen another code for its failures.
  process.exitCode ||= 1;
}
