import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startDashboard } from "../../src/ui/dashboard.ts";
import { maxViewers } from "../../src/ui/event-stream.ts";
import { refuse, startApiProxy } from "../support/api-proxy.ts";
import { executable, fleetsync } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { connect, startPlane } from "../support/plane.ts";
import { lacksChromium, launchChromium, stateOnPage } from "./browser.ts";
import { busyFleet } from "./busy-fleet.ts";
import {
  commit,
  condition,
  curator,
  hubLease,
  notifier,
  objectList,
  report,
  stage,
  subscription,
  upgrade,
} from "./fixtures.ts";

/** No controller runs here: the tests write the statuses. Each test adds to what the earlier ones staged. */
let plane;
let admin;

beforeAll(async () => {
  plane = await startPlane({ name: "production" });
  admin = connect(plane.kubeconfig);
  await stage(admin.client, busyFleet(60));
});

afterAll(async () => {
  await admin?.close();
  await plane?.stop();
});

async function serve(kubeconfig = plane.kubeconfig, options = {}) {
  const cluster = connect(kubeconfig);
  const dashboard = await startDashboard(cluster, { probeInterval: 200, ...options });
  let stopping;
  const stop = () => {
    stopping ??= dashboard.stop().then(() => cluster.close());
    return stopping;
  };
  onTestFinished(stop);
  return { url: dashboard.url, stop };
}

async function proxied() {
  const proxy = await startApiProxy(plane.kubeconfig, join(dirname(plane.kubeconfig), "proxy.json"));
  onTestFinished(proxy.stop);
  return proxy;
}

async function ask(url, options = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), "response");
  onTestFinished(() => void response.destroy());
  return response.on("error", () => {});
}

describe("the server", () => {
  test.each([
    ["", { headers: { host: "localhost:9000" } }, 200],
    ["", { headers: { host: "dashboard.example.com" } }, 403],
    ["events", { headers: { host: "127.0.0.1.example.com" } }, 403],
    ["events", { headers: { origin: "https://example.com" } }, 403],
    ["events", { headers: { "sec-fetch-site": "same-site" } }, 403],
    ["events", { method: "POST" }, 405],
    ["", { path: "/../../../package.json" }, 404],
    ["details?subscription=shop/checkout", {}, 200],
    ["details?subscription=shop/none", {}, 404],
    ["details?subscription=shop/..", {}, 404],
    ["details?subscription=platform/tenants", {}, 404],
  ])("for one namespace answers /%s %j with %i", async (path, options, status) => {
    const { url } = await serve(plane.kubeconfig, { namespace: "shop" });
    const response = await ask(url + path, options);
    expect(response.statusCode).toBe(status);
    expect(response.headers["content-security-policy"]).toContain("default-src 'none'");
  });

  test("asks nothing until a page opens, only reads, and bounds its viewers", async () => {
    const proxy = await proxied();
    const { url } = await serve(proxy.kubeconfig);
    await ask(url);
    expect(proxy.requests).toEqual([]);
    const viewers = await Promise.all(Array.from({ length: maxViewers }, () => ask(`${url}events`)));
    expect((await ask(`${url}events`)).statusCode).toBe(503);
    viewers[0].destroy();
    await eventually(async () => expect((await ask(`${url}events`)).statusCode).toBe(200));
    await eventually(() => expect(proxy.requests.filter(({ isWatch }) => isWatch)).toHaveLength(11));
    expect([proxy.writes(), proxy.matching("secrets"), proxy.matching("channels")]).toEqual([[], [], []]);
  });

  test("sends no spec or annotation", async () => {
    const values = { password: "swordfish" };
    await stage(admin.client, [
      subscription("vault/app", {
        metadata: { annotations: { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(values) } },
        spec: { packageOverrides: [{ packageName: "app", packageOverrides: [values] }] },
      }),
      curator("vault/hooks", "install", [["done", "succeeded"]], {
        install: { prehook: [{ name: "a", extra_vars: values }] },
      }),
    ]);
    const { url } = await serve();
    let sent = await (await fetch(`${url}details?subscription=vault/app`)).text();
    (await ask(`${url}events`)).on("data", (chunk) => {
      sent += chunk;
    });
    await eventually(() => expect(sent).toMatch(/"isLoading":false.*\n\n$/s));
    expect(sent).toMatch(/every object is healthy.*vault\/hooks/s);
    expect(sent).not.toContain("swordfish");
  });

  test("`fleetsync ui` prints its address, names a port that is taken, and ends on Ctrl-C", async () => {
    const child = spawn(process.execPath, [executable, "ui", "--port", "0", "--kubeconfig", plane.kubeconfig]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const [url, port] = /http:\/\/127\.0\.0\.1:(\d+)\//.exec(await once(child.stdout, "data"));
    expect((await ask(`${url}events`)).statusCode).toBe(200);
    expect(await fleetsync(["ui", "--port", port, "--kubeconfig", plane.kubeconfig])).toMatchObject({
      status: 1,
      stderr: `fleetsync: cannot serve on port ${port} (EADDRINUSE); choose another --port\n`,
    });
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
  });
});

describe("in Chromium", () => {
  let browser;
  beforeEach(async ({ skip }) => {
    skip(lacksChromium, "needs chromium on PATH");
    browser ??= await launchChromium();
  });
  afterAll(() => browser?.close());

  /** Any script error, breach of the page's policy or request to elsewhere fails the test. */
  async function open(url, hash = "") {
    const page = await browser.newPage({
      viewport: { width: 1360, height: 860 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (sent) => sent.url().startsWith(url) || faults.push(sent.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${url}#/${hash}`);
    await page.waitForSelector("h1");
    const shows = (selector, text) =>
      eventually(async () =>
        expect((await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " ")).toMatch(text),
      );
    return { page, shows, go: (to) => page.goto(`${url}#/${to}`) };
  }

  test("the first screen says what needs attention, with the command, and follows the cluster", async () => {
    const { page, shows } = await open((await serve()).url);
    await shows("h1", "6 things need you");
    await shows(".origin", "apps/checkout/deployment.yaml:23");
    const copy = page.getByRole("button", { name: "Copy: fleetsync approve" });
    await copy.press("Enter");
    await shows("[role=status]", "Copied");
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
      `fleetsync approve platform/tenants --revision=${commit("platform/tenants").slice(0, 10)} --context=production`,
    );
    await shows(".concern .commit", "Scale checkout down at night by Shop team");
    await shows(".remedy code", `fleetsync promote search/production --revision=${commit("ranking").slice(0, 10)}`);
    await shows(".chain", /search\/development .*Up to date search\/staging .*Awaits approval .*search\/production/);
    await stage(admin.client, [subscription("platform/policies", { ready: ["False", "FetchFailed", "no route"] })]);
    await shows("h1", "7 things need you");
    expect(await copy.evaluate((button) => button === document.activeElement)).toBe(true);
    await stage(admin.client, [subscription("platform/policies")]);
    await shows("h1", "6 things need you");
  });

  test("it shows stages, objects, held deletions, releases and steps", async () => {
    const { page, shows, go } = await open((await serve()).url);
    await page.getByRole("link", { name: "shop/checkout" }).first().press("Enter");
    await shows(".across", "canary 2 of 2 europe 2 of 23 Failed here rest 0 of 35");
    await shows("table", /Sync failed eu-west-2 .* Failed Deployment shop\/checkout on eu-west-2/);
    await page.getByRole("button", { name: "and 32 more" }).press("Enter");
    await page.getByRole("link", { name: "us-west-12" }).click();
    await shows("h1", "us-west-12 Available");
    await go("clusters/eu-west-2");
    await shows(
      "tbody tr:first-child",
      /shop\/checkout Sync failed \w+ Scale checkout down at night .*must not be negative/,
    );
    await shows(".brief", /platform\/spring Upgrading/);
    await go("subscriptions/platform%2Ftenants/");
    await shows(".tight", "Namespace billing PersistentVolumeClaim billing/ledger");
    await stage(admin.client, [
      objectList("platform/tenants", [{ kind: "Role", name: "r", phase: "Failed", message: "r.yaml:4: no" }]),
    ]);
    await shows("table", /Failed Role r r\.yaml:4/);
    await go("image-sets");
    await shows(".cards", /fast 2 of 4 visible .*4\.21\.1 .*4\.20\.10 .*Hidden.* stable/);
    await go("versions");
    await shows("table", /Behind OpenShift 4\.20\.10 4\.2\d\.\d+ .*its agent reports only the version/);
    await go("operations");
    await shows(".across", "Canaries: operators 2 of 2 The rest: platform 0 of 23 3 in progress");
    await shows(".down", /activate-and-monitor Succeeded .* monitor-import Running/);
  });

  test("it follows the system's theme, remembers another, and fits a phone", async () => {
    const { page, shows, go } = await open((await serve()).url);
    const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
    expect(await isDark()).toBe(false);
    await page.emulateMedia({ colorScheme: "dark" });
    await eventually(async () => expect(await isDark()).toBe(true));
    await page.getByRole("button", { name: "Switch to the light theme" }).press("Space");
    await page.reload();
    expect(await isDark()).toBe(false);
    await page.setViewportSize({ width: 360, height: 700 });
    for (const [hash, title] of [
      ["", "need you"],
      ["grid", "Grid"],
      ["subscriptions/shop/checkout", "checkout"],
      ["subscriptions", "Subscriptions"],
      ["clusters", "Clusters"],
      ["clusters/eu-west-2", "eu-west-2"],
      ["versions", "Versions"],
      ["image-sets", "Image sets"],
      ["operations", "Upgrades"],
    ]) {
      await go(hash);
      await shows("h1", title);
      const tooWide = (parts) =>
        parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className);
      expect(await page.locator("html, nav, .panel, .table, .timeline, .chain").evaluateAll(tooWide), hash).toEqual([]);
    }
  });

  test("filters are in the address, and Back returns to the same place", async () => {
    const { page, shows, go } = await open((await serve()).url, "clusters");
    await page.getByRole("searchbox").pressSequentially("eu-west-1");
    expect(await page.locator("tbody a").allInnerTexts()).toEqual(["eu-west-1"]);
    await page.getByRole("searchbox").fill("production");
    await page.reload();
    const link = page.getByRole("link", { name: "us-west-11" });
    await link.scrollIntoViewIfNeeded();
    const place = () => page.evaluate(() => [location.hash, scrollY]);
    const before = await place();
    expect(before).toEqual(["#/clusters?filter=production", expect.toSatisfy((top) => top > 1000)]);
    await link.click();
    await shows("h1", "us-west-11");
    await page.goBack();
    await eventually(async () => expect(await place()).toEqual(before));

    await go("grid?only=trouble");
    await shows("[aria-pressed=true]", "Only trouble");
    await page.getByRole("button", { name: "Only trouble" }).click();
    expect(page.url()).toMatch(/#\/grid$/);
    await page.locator("[role=grid]").press("Control+End");
    const inGrid = () =>
      page.locator("[role=grid], .inspector").evaluateAll(([grid, cell]) => [grid?.scrollTop, cell?.textContent]);
    const corner = await inGrid();
    expect(corner[0]).toBeGreaterThan(0);
    await page.keyboard.press("Enter");
    await shows("h2", "Conditions");
    await page.goBack();
    await eventually(async () => expect(await inGrid()).toEqual(corner));
  });

  test("a hub that stops renewing its Lease is not live, and what it reported is not believed", async () => {
    await stage(admin.client, [subscription("quiet/app", { isLocal: true })]);
    const { url } = await serve(plane.kubeconfig, { namespace: "quiet" });
    const { page, shows } = await open(url);
    const states = async () => [
      await stateOnPage(page, url, { subscription: "quiet/app" }),
      await stateOnPage(page, url, { hub: "" }),
    ];
    await eventually(async () => expect(await states()).toEqual(["healthy", "healthy"]));
    onTestFinished(() => stage(admin.client, [hubLease()]));
    await stage(admin.client, [hubLease({ seconds: 1 })]);
    await eventually(async () => expect(await states()).toEqual(["unknown", "failed"]));
    await shows("[role=alert]", "the hub has been silent since");
    await stage(admin.client, [hubLease()]);
    await eventually(async () => expect(await states()).toEqual(["healthy", "healthy"]));
  });

  test("a Subscription that may not be read is not said to be missing", async () => {
    const proxy = await proxied();
    const { url } = await serve(proxy.kubeconfig, { namespace: "shop" });
    const { shows, go } = await open(url, "subscriptions/shop/none");
    await shows("main", "There is no such Subscription");
    await go("subscriptions/platform/tenants");
    await shows("main", "shows only the namespace shop");
    proxy.intercept = ({ path }, response) => path.includes("/subscriptions") && refuse(response, 403);
    proxy.cutWatches();
    await go("subscriptions/shop/checkout");
    await shows("main", "You are not allowed to list Subscriptions in shop");
    expect((await ask(`${url}details?subscription=shop/checkout`)).statusCode).toBe(403);
  });

  test("markup in names and messages stays text", async () => {
    const markup = `<img src=x onerror="document.title='ran'"><u>'&amp;</u>`;
    const stages = [{ name: markup, clusters: 1, done: 0 }];
    await stage(admin.client, [
      subscription("odd/app", {
        ready: ["False", "ApplyFailed", markup],
        status: {
          notices: [markup],
          lastChange: { revision: markup, subject: markup, author: markup },
          heldDeletions: { revision: markup, count: 1, objects: [markup] },
          rollout: { revision: markup, phase: markup, stages },
        },
      }),
      report("odd/app", [markup], () => ({ sync: "Failed", revision: markup, message: markup }), [
        { kind: markup, name: markup },
      ]),
      notifier("odd/chat", ["False", "SendFailed", markup], { pending: 3 }),
      curator("odd/app", "install", [["monitor", "failed", markup]]),
      upgrade("odd/app", markup, [], [[markup, "Failed", markup]], [condition("Failed", "True", "Failed", markup)]),
    ]);
    const { page, shows, go } = await open((await serve(plane.kubeconfig, { namespace: "odd" })).url);
    const places = {
      "": ".concern",
      grid: "[role=rowheader]",
      clusters: "td",
      [`clusters/${encodeURIComponent(markup)}`]: ".subject",
      subscriptions: ".short",
      operations: ".down",
      "subscriptions/odd/app": ".tight",
    };
    await shows(".concern", /Slack notifications failing odd\/chat .*3 notifications unsent/);
    for (const [hash, selector] of Object.entries(places)) {
      await go(hash);
      await shows(selector, markup);
      expect(await page.locator("main img, main u").count()).toBe(0);
    }
    expect(await page.locator(".remedy code").allInnerTexts()).toEqual([
      "fleetsync sync odd/app --wait --context=production",
    ]);
  });

  test("kinds that are absent or forbidden, and a lost connection, are said and recovered from", async () => {
    const proxy = await proxied();
    const first = await serve(proxy.kubeconfig);
    const refusals = { managedclusters: 403, clustercurators: 404 };
    proxy.intercept = ({ path }, response) => {
      const status = refusals[path.split("/").at(-1)];
      return status && refuse(response, status);
    };
    const { shows } = await open(first.url, "subscriptions");
    await shows("[role=alert]", /^You may not list: ManagedCluster\. ?$/);
    await shows("table", "shop/checkout");

    proxy.intercept = (_seen, response) => response.destroy();
    proxy.cutWatches();
    await shows("[role=alert]", "The cluster cannot be read");
    await shows("header, table", /Not live.*shop\/checkout/);
    proxy.intercept = undefined;
    await shows("[role=alert]", /^$/);

    proxy.intercept = ({ path }, response) => path.endsWith("/subscriptions") && refuse(response, 404);
    proxy.cutWatches();
    await shows("[role=alert]", "fleetsync is not installed here");
    await shows("main", "No Subscriptions to show");

    await first.stop();
    await shows("[role=alert]", "The connection to fleetsync is lost");
    await serve(plane.kubeconfig, { port: Number(new URL(first.url).port) });
    await shows("header, table", /Live.*shop\/checkout/);
  });

  test("a grid of 1,000 clusters draws only what is in view, and the keyboard reaches all of it", async () => {
    const names = Array.from({ length: 1000 }, (_, index) => `store-${index + 1}`);
    const keys = Array.from({ length: 36 }, (_, index) => `retail/app-${index + 1}`);
    const failing = (wanted) => (name) => (name === wanted ? { sync: "Failed", message: "the disk is full" } : {});
    await stage(
      admin.client,
      keys.flatMap((key) => [subscription(key), report(key, names, failing(key === keys[20] && "store-777"))]),
    );
    const { page, shows } = await open((await serve(plane.kubeconfig, { namespace: "retail" })).url, "grid/store");
    await shows("h1", "36 Subscriptions on 1000 clusters");
    await shows(".inspector", /retail\/app-21 on store-777.*the disk is full/);
    expect(await page.locator("[role=row]").count()).toBeLessThan(70);

    await page.locator("[role=grid]").focus();
    const steps = [
      ["ArrowDown", "app-21 on store-1 "],
      ["ArrowRight", "app-1 on store-1 "],
      ["Control+End", "app-36 on store-1000 "],
      ["ArrowUp", "app-36 on store-999 "],
    ];
    const isInSight = (cell) => {
      const { x, y, width, height } = cell.getBoundingClientRect();
      return cell.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    };
    for (const [key, place] of steps) {
      await page.keyboard.press(key);
      await shows(".inspector", place);
      expect(await page.locator("[aria-selected=true]").evaluate(isInSight), key).toBe(true);
    }
    await shows("[role=rowheader]", "store-990 store-991");
    await stage(admin.client, [report(keys[35], names, failing("store-999"))]);
    await shows(".inspector", /app-36 on store-999.*the disk is full/);

    await page.keyboard.press("/");
    await page.keyboard.insertText("store-77");
    await shows("h1", /on 1 cluster$/);
    await page.keyboard.insertText("*");
    await shows("h1", "on 11 clusters");
    await page.getByRole("button", { name: "Only trouble" }).press("Space");
    await shows("h1", /1 Subscription on 1 cluster$/);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows("h1", "retail/app-21");
  });
});
