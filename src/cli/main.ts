import { messageOf } from "../api/problem.ts";
import { createProgram } from "./program.ts";
import { printable } from "./terminal.ts";

// A reader such as `head` may leave early, which is no failure of ours.
process.stdout.on("error", () => process.exit());

try {
  await createProgram().parseAsync();
} catch (error) {
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  console.error(isBug ? error : `fleetsync: ${printable(messageOf(error))}`);
  process.exitCode = 1;
}
