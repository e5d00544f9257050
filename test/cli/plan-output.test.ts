import { describe, expect, test, vi } from "vitest";
import { printReport } from "../../src/cli/plan/output.ts";
import { withKnownFailures } from "../../src/subscription/plan/known-failures.ts";

const change = (action, name, { kind = "ConfigMap", ...rest } = {}) => ({
  action,
  object: { group: "", kind, namespace: "shop", name },
  ...rest,
});
const plan = (name, changes = [], rest = {}) => ({
  subscription: `shop/${name}`,
  from: "a",
  to: "b",
  groups: [{ clusters: ["east", "west"], changes }],
  notes: [],
  ...rest,
});
const many = (amount, make) => Array.from({ length: amount }, (_, index) => make(index));

function printed(plans, format, notes) {
  let text = "";
  const write = vi.spyOn(process.stdout, "write").mockImplementation((chunk) => {
    text += chunk;
    return true;
  });
  const status = printReport({ plans, notes }, format);
  write.mockRestore();
  return { status, text };
}

describe("the summary", () => {
  test("comes first, with the least reversible on top and unchanged Subscriptions as a count", () => {
    const plans = [
      ...many(100, (index) => plan(`same${index}`)),
      plan("app", [change("change", "settings", { unchecked: "why" }), change("delete", "old")]),
      plan("data", [change("hold", "disk", { kind: "PersistentVolumeClaim" })]),
      plan("fleet", [change("destroy", "s2", { kind: "ClusterCurator" })]),
      plan("child", [], { deletedBy: "shop/app", groups: [] }),
      plan("broken", [], { error: "a.yaml:1:\nbad", alreadyFailing: true }),
    ];
    const { status, text } = printed(plans, undefined, ["labels are a snapshot"]);
    expect(status).toBe(1);
    expect(text.split("\n\n")[0].split("\n")).toEqual([
      "Plan: 2 to change, 2 to delete, 2 to destroy, 2 held for approval.",
      "  - destroy ClusterCurator shop/s2 on east, west (shop/fleet)",
      "  - delete ConfigMap shop/old on east, west (shop/app)",
      "  ! hold PersistentVolumeClaim shop/disk on east, west (shop/data)",
      "  ? 2 changes not checked by the server",
      "  shop/app: 2 to change, 2 to delete",
      "  shop/data: 2 held for approval",
      "  shop/fleet: 2 to destroy",
      "  100 Subscriptions unchanged.",
      "  Note: shop/broken was already failing: a.yaml:1: bad",
      "  Note: labels are a snapshot",
    ]);
    expect(text).not.toContain("same");
    expect(JSON.parse(printed(plans, "json").text).plans).toEqual(plans);
  });

  test("keeps guarded objects in a list that is cut short", () => {
    const claim = change("hold", "disk", { kind: "PersistentVolumeClaim" });
    const { text } = printed([plan("app", [...many(50, (index) => change("hold", `c${index}`)), claim])]);
    expect(text).toMatch(/^.*\n.*shop\/disk.*\n(.*ConfigMap.*\n){19} +and 31 more\n/);
  });

  test.each([
    [[plan("app")], 0, "No changes."],
    [[plan("app", [change("keep", "a")])], 0, "Plan: 2 kept."],
    [[plan("app", [], { error: "bad", alreadyFailing: true })], 0, "No changes."],
    [[plan("app", [], { unchecked: "no right" })], 1, "Plan: 1 Subscription not checked."],
    [[plan("app", [], { error: "bad" })], 2, "Plan: 1 error."],
    [[plan("app", [change("fail", "a")]), plan("other")], 2, "Plan: 2 failing."],
  ])("%# exits as its first line says", (plans, status, headline) => {
    const result = printed(plans);
    expect([result.status, result.text.split("\n")[0]]).toEqual([status, headline]);
  });
});

describe("Markdown", () => {
  const long = (name, amount) =>
    plan(
      name,
      many(amount, (index) => change("create", `${name}-${index}`)),
    );

  test("folds long diffs, and cuts them without losing a short one", () => {
    expect(printed([long("short", 2)], "markdown").text).not.toContain("<details>");
    const { text } = printed([long("first", 5000), long("second", 5000), long("short", 2)], "markdown");
    expect(text.length).toBeLessThan(62_000);
    expect(text).toContain("<details><summary><code>shop/first: a -&#62; b</code> (10000 to create)</summary>");
    expect(text).toContain("+ create ConfigMap shop/short-1");
    expect(text.match(/The rest is left out/g)).toHaveLength(2);
  });

  test("fits in a comment however many Subscriptions change", () => {
    const { text } = printed(
      many(2000, (index) => long(`app${index}`, 3)),
      "markdown",
    );
    expect(text.length).toBeLessThan(62_000);
    expect(text).toMatch(/<\/details>\n\nThe rest is left out.*\n$/);
  });

  test("keeps a revision's name as text", () => {
    const { text } = printed([{ ...long("app", 30), to: "</summary>\n\n# x" }], "markdown");
    expect(text).toContain("&#60;/summary&#62;&#10;&#10;# x</code>");
  });
});

describe("a Subscription that was already failing", () => {
  const subscription = {
    metadata: { namespace: "shop", name: "app" },
    status: {
      conditions: [{ type: "Ready", status: "False", message: "a.yaml:1: bad" }],
      statuses: {
        "/": {
          packages: {
            "git-ConfigMap-a": { phase: "Failed", reason: "a.yaml:1: denied" },
            "git-ConfigMap-late": { reason: "waits" },
            "git-ConfigMap-fine": { phase: "Subscribed" },
          },
        },
      },
    },
  };
  const denied = change("fail", "a", { message: "denied" });

  test.each([
    ["has the same error", plan("app", [], { error: "a.yaml:1: bad" }), { dir: "." }, true],
    ["has another error", plan("app", [], { error: "b.yaml:1: bad" }), { dir: "." }, false],
    ["is named", plan("app", [denied]), { dir: ".", subscription: "shop/app" }, false],
    ["is planned with no proposal", plan("app", [denied]), {}, false],
    ["has a wave behind the rejection", plan("app", [denied, change("create", "late")]), { ref: "x" }, true],
    ["is also changed", plan("app", [denied, change("change", "fine")]), { ref: "x" }, false],
    [
      "has a second rejection",
      plan("app", [denied, change("fail", "fine", { message: "denied" })]),
      { ref: "x" },
      false,
    ],
    ["is put right", plan("app", [change("create", "a")]), { ref: "x" }, false],
  ])("and %s", (_, planned, scope, isNote) => {
    expect(Boolean(withKnownFailures([planned], [subscription], scope)[0].alreadyFailing)).toBe(isNote);
  });
});
