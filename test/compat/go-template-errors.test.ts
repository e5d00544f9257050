import { expect, test } from "vitest";
import { refused } from "../controllers/topology/template/cases.ts";
import { renderWithGo } from "../controllers/topology/template/oracle.ts";

// Helm stops at its first error, so each case costs a process.
test.each(refused)("Go refuses %s, as we do", async (source) => {
  await expect(renderWithGo([source])).rejects.toThrow(/error calling tpl|execution error/);
});
