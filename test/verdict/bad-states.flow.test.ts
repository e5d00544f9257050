import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { managedClustersUpgrades } from "../../src/api/upgrade/managed-clusters-upgrade.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { simulateOpenShift } from "../../src/sandbox/openshift/index.ts";
import { startDashboard } from "../../src/ui/dashboard.ts";
import { scrape, startProcess } from "../operate/support.ts";
import { createSource, NamespaceClient, SubscriptionClient, waitFor } from "../support/black-box.ts";
import { fleetsync } from "../support/cli.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { ocm } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";
import { notifierFor, notifierStatus, startReceiver } from "../support/receivers.ts";
import { lacksChromium, launchChromium, stateOnPage } from "../ui/browser.ts";
import { badStates } from "./bad-states.ts";

/** Every state here comes from a real hub and real agents. Workloads and OpenShift's version operator are simulated. */

const cleanups = new Cleanups();
const apps = {};
const appNameOf = ({ app, name }) => app ?? name;
const rig = {
  fleet: undefined,
  agents: {},
  hook: undefined,
  fleetsync: (...args) => fleetsync(["--kubeconfig", rig.fleet.kubeconfig, ...args]),
  fetch: (app) => app.hub.patch(`${ocm}/v1 Channel`, "source", { metadata: { annotations: { fetch: "now" } } }),
};
let hub;
let shownOnPage;

async function startClusters() {
  // The hub is a process, so that it can be frozen.
  const [fleet, spoke] = await Promise.all([startFleet({ controllers: [] }), startPlane({ bare: true, name: "east" })]);
  rig.fleet = fleet;
  cleanups.add(spoke.stop, fleet.stop);
  const simulated = connect(spoke.kubeconfig);
  cleanups.add(() => simulated.close(), await simulateOpenShift(simulated, { stepInterval: 20 }));
  const flags = {
    kubeconfig: fleet.kubeconfig,
    controllers: "subscription,registration,upgrade,notifier",
    "trusted-namespace": ["fleetsync-system", ...badStates.map(appNameOf)].join(),
    "cache-dir": join(fleet.folder, "cache"),
    listen: "127.0.0.1:0",
  };
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  hub = await startProcess(["run", ...args], join(fleet.folder, "hub.log"), { until: (stop) => cleanups.add(stop) });
  const planes = { east: spoke, denied: undefined, silent: undefined, leaving: undefined };
  await Promise.all(
    Object.entries(planes).map(async ([name, plane]) => {
      rig.agents[name] = await fleet.join(name, { plane });
    }),
  );
}

async function subscribe(gitHost, row) {
  const { files, options } = row;
  const name = appNameOf(row);
  const client = new NamespaceClient(rig.fleet, name);
  await client.createNamespace();
  apps[name] = await new SubscriptionClient(client, await createSource(client, gitHost, files), name).create(options);
  await apps[name].ready();
  await apps[name].healthy();
}

async function openDashboard() {
  const cluster = connect(rig.fleet.kubeconfig);
  const dashboard = await startDashboard(cluster, { probeInterval: 500 });
  const browser = await launchChromium();
  cleanups.add(
    () => cluster.close(),
    () => dashboard.stop(),
    () => browser.close(),
  );
  const page = await browser.newPage();
  shownOnPage = (what) => stateOnPage(page, dashboard.url, what);
}

/** Where each kind of subject is shown. */
function viewsOf({ name, subject = "subscription" }) {
  const series = (kind) => (state, reason) => `fleetsync_verdicts{kind="${kind}",state="${state}",reason="${reason}"}`;
  return {
    subscription: {
      get: () => rig.fleet.admin.client.get(subscriptions, { namespace: name, name }),
      command: [["status", `${name}/${name}`], /^Verdict: +(.*)/m],
      series: (state, reason) =>
        `fleetsync_subscription_verdict{subscription_namespace="${name}",subscription_name="${name}",state="${state}",reason="${reason}"}`,
      page: { subscription: `${name}/${name}` },
    },
    cluster: {
      get: () => rig.fleet.admin.client.get(managedClusters, { name }),
      command: [["clusters", "list"], new RegExp(`^${name} .* (healthy|\\w+ \\(\\w+\\))`, "m")],
      series: series("ManagedCluster"),
      page: { cluster: name },
    },
    upgrade: {
      get: () => rig.fleet.admin.client.get(managedClustersUpgrades, { namespace: "default", name }),
      command: [["status", "-n", "default"], new RegExp(`^default/${name} +(.*)`, "m")],
      series: series("ManagedClustersUpgrade"),
      page: { operation: `Upgrade default/${name}` },
    },
  }[subject];
}

async function shownByCommand({ command: [args, pattern] }) {
  const { status, stdout } = await rig.fleetsync(...args, ...(args[0] === "status" ? ["--exit-code"] : []));
  return { verdict: pattern.exec(stdout)?.[1], status: args[0] === "status" ? status : undefined };
}

describe.skipIf(lacksChromium)("on a real hub", () => {
  beforeAll(async () => {
    await startClusters();
    const gitHost = await startGitHost(join(rig.fleet.folder, "repos"));
    rig.hook = await startReceiver();
    cleanups.add(gitHost.stop, rig.hook.stop);
    await Promise.all([
      openDashboard(),
      ...badStates.filter(({ files }) => files).map((row) => subscribe(gitHost, row)),
    ]);
    const events = [...new Set(badStates.flatMap((row) => row.events))];
    await rig.fleet.apply(notifierFor(rig.hook, "fleetsync-system", { events }));
    await notifierStatus(rig.fleet.admin.client, "fleetsync-system");
  }, 300_000);
  afterAll(cleanups.run);

  const everyRow = (step) => () => Promise.all(badStates.map((row) => row[step](rig, apps[appNameOf(row)])));
  const titled = badStates.map((row) => [row.title, row]);
  const exitCodes = { failed: 2, waiting: 3, unknown: 4 };

  describe("every view shows as bad", () => {
    beforeAll(everyRow("make"));

    test.each(titled)("%s", async (_title, row) => {
      const views = viewsOf(row);
      const [state, reason] = row.verdict;
      const condition = expect.objectContaining(row.condition);
      await waitFor(async () => expect((await views.get()).status?.conditions).toContainEqual(condition));
      await waitFor(async () => expect(await scrape(hub.url)).toMatchObject({ [views.series(state, reason)]: 1 }));
      await waitFor(async () => expect(await shownOnPage(views.page)).toBe(state));
      await rig.hook.hears(row.name, ...row.events.slice(0, -1));
      expect(await shownByCommand(views)).toEqual({
        verdict: expect.stringContaining(`${state} (${reason})`),
        status: row.subject === "cluster" ? undefined : exitCodes[state],
      });
    });
  });

  describe("every view shows as good after its fix", () => {
    beforeAll(everyRow("fix"));

    test.each(titled)("%s", async (_title, row) => {
      const views = viewsOf(row);
      const condition = expect.objectContaining(row.condition);
      await rig.hook.hears(row.name, ...row.events);
      await waitFor(async () => expect((await views.get())?.status.conditions ?? []).not.toContainEqual(condition));
      await waitFor(async () => expect(Object.keys(await scrape(hub.url))).not.toContain(views.series(...row.verdict)));
      await waitFor(async () => expect(await shownOnPage(views.page)).toBe(row.endsGone ? undefined : "healthy"));
      // `status` does not list an upgrade that is complete.
      const verdict = row.endsGone || row.subject === "upgrade" ? undefined : "healthy";
      expect(await shownByCommand(views)).toEqual({ verdict, status: row.subject === "cluster" ? undefined : 0 });
    });
  });

  test("a frozen hub is silent in the command and on the page, and nothing is healthy until it is back", async () => {
    const status = () => rig.fleetsync("status", "--exit-code");
    await waitFor(async () => expect(await status()).toMatchObject({ status: 0 }));
    process.kill(hub.pid, "SIGSTOP");
    onTestFinished(() => void process.kill(hub.pid, "SIGCONT"));
    await waitFor(async () => expect(await shownOnPage({ hub: "" })).toBe("failed"));
    expect(await shownOnPage({ subscription: "typo/typo" })).toBe("unknown");
    const frozen = await status();
    expect(frozen).toMatchObject({ status: 2, stdout: expect.stringMatching(/^Hub: failed \(HubSilent\)/) });
    expect(frozen.stdout).not.toContain("healthy");

    process.kill(hub.pid, "SIGCONT");
    await waitFor(async () => expect(await shownOnPage({ hub: "" })).toBe("healthy"));
    await waitFor(async () => expect(await status()).toMatchObject({ status: 0 }));
  });
});
