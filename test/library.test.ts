import { expect, test } from "vitest";
import { Problem, RenderError, render } from "../src/library/index.ts";

test("what the library throws is an instance of the Problem that it exports", async () => {
  await expect(render("no-such-folder")).rejects.toBeInstanceOf(Problem);
  expect(new RenderError({ errors: [], warnings: [], skipped: [] })).toBeInstanceOf(Problem);
});
