import { expect, test } from "vitest";
import { CommitTrees } from "../../../src/channel/git/commit-trees.ts";

test("folders are shared among recent commits, and those of old commits are dropped", async () => {
  const idOf = (number) => String(number).padStart(40, "0");
  const trees = new CommitTrees((id) =>
    id.startsWith("commit")
      ? { type: "commit", data: Buffer.from(`tree ${idOf(id.slice(6))}\n\n`) }
      : { type: "tree", data: Buffer.alloc(0) },
  );
  const rootOf = async (number) => {
    const { list, root } = await trees.open(`commit${number}`);
    return list(root);
  };
  const first = await rootOf(0);
  for (let subscribers = 0; subscribers < 100; subscribers++) await rootOf(subscribers % 3);
  expect(await rootOf(0)).toBe(first);
  for (let number = 1; number < 40; number++) await rootOf(number);
  expect(await rootOf(0)).not.toBe(first);
});
