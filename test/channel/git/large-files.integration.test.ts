import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { speakVersion0, useFixtures } from "../support/fixtures.ts";
import { largeFiles, manifestOf, noise } from "../support/large-files.ts";

const fixtures = useFixtures();
const all = ["large-1", "large-2", "small"];
const byId = { allowFilter: true, allowAnySHA1InWant: true };

async function start(settings, intercept) {
  fixtures.git.intercept = intercept;
  const { repository, huge, renderAt } = await largeFiles(fixtures, settings);
  const source = await fixtures.source(repository.url);
  let counted = 0;
  /** The size of each fetch since this was last asked. */
  const fetches = () => {
    const recent = fixtures.git.seen(repository.name, "fetch").slice(counted);
    counted += recent.length;
    return recent.map(({ bytes }) => bytes);
  };
  return { repository, source, huge, fetches, renderAt, render: (path) => renderAt(source, path) };
}

describe.each([
  ["version 2 with filters", { allowFilter: true }, undefined, 2],
  ["version 2 without", {}, undefined, 1],
  ["version 0 with filters and any object", byId, speakVersion0, 2],
  ["version 0 with filters alone", { allowFilter: true }, speakVersion0, 1],
  ["version 0 without", {}, speakVersion0, 1],
])("a server of %s", (_name, settings, intercept, firstFetches) => {
  test("a huge file blocks only its own path, also when it changes and after a restart", async () => {
    const { repository, source, huge, fetches, render, renderAt } = await start(settings, intercept);
    expect(await render("app")).toEqual(all);
    const first = fetches();
    expect(first).toHaveLength(firstFetches);
    expect(Math.max(...first) < 100_000).toBe(Boolean(settings.allowFilter));

    const commit = await repository.commit({
      "app/small.yaml": manifestOf("tiny", ""),
      "media/huge.yaml": manifestOf("changed", huge),
    });
    expect(await render("app")).toEqual(["large-1", "large-2", "tiny"]);
    expect(fetches()).toEqual([expect.toSatisfy((bytes) => bytes < 3000)]);

    expect(await render("media")).toMatch(/media\/huge.yaml.*larger than/);
    fetches();
    expect(await render("media")).toMatch(/media\/huge.yaml.*larger than/);
    expect(fetches()).toEqual([]);

    await source.close(false);
    fixtures.git.intercept = (_seen, response) => response.writeHead(503).end();
    expect(await renderAt(await fixtures.source(repository.url), "app", commit)).toHaveLength(3);
  });

  test("a file that is cut down to size is read, though it comes as a delta against what we lack", async () => {
    const { repository, huge, render } = await start(settings, intercept);
    await render("app");
    await repository.commit({ "media/huge.yaml": manifestOf("cut", huge.slice(0, 45_000)) });
    expect(await render("media")).toEqual(["cut"]);
  });
});

describe("with filters", () => {
  test("a base and a symlink's target outside the path are fetched, and their neighbours are not", async () => {
    const { repository, fetches, render } = await start({ allowFilter: true });
    repository.write({
      "media/kustomization.yaml": "resources: [base.yaml]",
      "media/base.yaml": manifestOf("base", noise("base", 20_000)),
      "site/overlay/kustomization.yaml": "resources: [../../media]",
    });
    symlinkSync("../app/large-1.yaml", join(repository.path, "site/link.yaml"));
    await repository.commit({});
    expect(await render("site")).toEqual(["large-1", "base"]);
    expect(fetches().map((bytes) => bytes < 15_000)).toEqual([true, true, true]);
  });

  test("Subscriptions that read different large files share one request for them", async () => {
    const { repository, source, fetches, renderAt } = await start({ allowFilter: true });
    const names = Array.from({ length: 10 }, (_, index) => `own-${index}`);
    const files = names.map((name) => [`${name}/a.yaml`, manifestOf(name, noise(name, 6000))]);
    const commit = await repository.commit(Object.fromEntries(files));
    expect((await Promise.all(names.map((name) => renderAt(source, name, commit)))).flat()).toEqual(names);
    expect(fetches()).toHaveLength(2);
  });

  test("of the files in one request, only the huge one is refused", async () => {
    const { render } = await start({ allowFilter: true });
    const [whole, part] = await Promise.all([render(""), render("app")]);
    expect([whole, part]).toEqual([expect.stringMatching(/^(?!.*large-).*media\/huge.yaml.*larger than/), all]);
  });

  test("a file that cannot be fetched fails the read, and is not taken for too large", async () => {
    const { repository, source, render, renderAt } = await start({ allowFilter: true });
    await render("app/small.yaml");
    fixtures.git.intercept = (_seen, response) => response.writeHead(503).end();
    await expect(renderAt(source, "app", repository.first)).rejects.toMatchObject({ reason: "FetchFailed" });
    fixtures.git.intercept = undefined;
    expect(await render("app")).toEqual(all);
  });

  test("a server that will not give a file by its id gives it with the commit, still without the huge one", async () => {
    const { fetches, render } = await start({ allowFilter: true });
    await render("app/small.yaml");
    fixtures.git.intercept = ({ type }, response) => {
      if (type !== "fetch") return false;
      fixtures.git.intercept = undefined;
      return response.writeHead(200, { "Content-Type": "application/x-git-upload-pack-result" }).end("000bERR no.");
    };
    expect(await render("app")).toEqual(all);
    expect(Math.max(...fetches())).toBeLessThan(100_000);
  });

  test("a server that forbids our filter is asked without it from then on", async () => {
    const { repository, fetches, render } = await start({ allowFilter: true });
    await repository.git("config", "uploadpackfilter.blob:limit.allow", "false");
    expect(await render("app")).toEqual(all);
    await repository.commit({ other: "1" });
    await render("app");
    expect(fetches()).toHaveLength(3);
  });
});
