import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { FolderTree } from "../../src/channel/local/folder-tree.ts";
import { Tracker } from "../../src/subscription/source/tracker.ts";
import { channel, subscription } from "../support/manifests.ts";
import { findTools } from "../support/plane.ts";
import { chart, folderOf, manifest } from "./render/support.ts";

beforeAll(async () => {
  await findTools();
}, 1_200_000);

/** A Tracker on a simulated feed of one revision, for a simulated cluster. */
async function tracking(files, options) {
  const { path } = folderOf(files);
  const cluster = { apiVersions: [] };
  const feed = {
    refresh: vi.fn(async () => ({ startedAt: 0, catalog: { resolve: () => "first" } })),
    open: async () => new FolderTree(path),
    release() {},
  };
  const tracker = new Tracker({
    sources: {
      references: () => ({ release() {} }),
      route: async () => ({ type: "Git", key: "source", repository: "source" }),
      subscribe: () => feed,
    },
    findChannel: () => channel("source", path),
    isTrusted: () => true,
    environment: { allowRemoteBases: false, capabilities: async () => ({ ...cluster }) },
    enforcedRevision: () => undefined,
    onAttempt() {},
    ...options,
  });
  onTestFinished(() => tracker.stop());
  const after = async (act) => {
    act();
    await tracker.settled();
    return tracker.attempt;
  };
  const follow = () => after(() => tracker.follow(subscription("shop", "source", { path: "app" })));
  await follow();
  return { tracker, cluster, feed, follow, renderAgain: () => after(() => tracker.renderAgain()) };
}

const guard = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no widgets" }}{{ end }}\n';
const needsWidgets = chart({ a: guard + manifest("a") });

test.each(["follow", "renderAgain"])("%s shows a chart the cluster's new kinds", async (action) => {
  const shop = await tracking(needsWidgets);
  expect(shop.tracker.attempt.problem.message).toContain("no widgets");

  shop.cluster.apiVersions = ["example.com/v1"];
  const { rendered, problem } = await shop[action]();
  expect(problem).toBeUndefined();

  shop.cluster.apiVersions = ["example.com/v1", "unrelated.example.com/v1"];
  expect((await shop[action]()).rendered).toBe(rendered);
});

test("rendering again does nothing where no chart asks about the cluster", async () => {
  const { feed, renderAgain } = await tracking({ "app/a.yaml": manifest("a") });
  expect((await renderAgain()).rendered.rendering.manifests).toHaveLength(1);
  expect(feed.refresh).toHaveBeenCalledOnce();
});

test("kinds that change during a read cost no second one where no chart asks about the cluster", async () => {
  const onPull = vi.fn();
  const { tracker, follow } = await tracking({ "app/a.yaml": manifest("a") }, { onPull });
  onPull.mockClear();
  const following = follow();
  tracker.renderAgain();
  await following;
  expect(onPull).toHaveBeenCalledOnce();
});

test("a chart sees kinds that came after it asked, while it was being rendered", async () => {
  const apiVersions = [];
  let whenAsked;
  const capabilities = async () => {
    const answer = { apiVersions: [...apiVersions] };
    whenAsked?.();
    return answer;
  };
  const environment = { allowRemoteBases: false, capabilities };
  const { tracker, follow } = await tracking(needsWidgets, { environment });
  whenAsked = () => {
    whenAsked = undefined;
    apiVersions.push("example.com/v1");
    tracker.renderAgain();
  };
  expect((await follow()).problem).toBeUndefined();
});

test("it answers without reading only when it has read as far as the one who asks", async () => {
  const { tracker, follow } = await tracking({ "app/a.yaml": manifest("a") });
  const { position, attempt } = tracker;
  const later = { ...position, checkedAt: position.checkedAt + 1 };
  expect(tracker.renderedAt(position)).toBe(attempt.rendered);
  expect(tracker.renderedAt(later)).toBeUndefined();
  expect(tracker.renderedAt({ ...later, repository: "another" })).toBe(attempt.rendered);

  const following = follow();
  expect(tracker.renderedAt(position)).toBeUndefined();
  await following;

  const broken = await tracking({ "app/a.yaml": "kind: [" });
  expect(broken.tracker.renderedAt(broken.tracker.position)).toBeUndefined();
});
