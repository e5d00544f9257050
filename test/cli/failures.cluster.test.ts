import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, expect, inject, onTestFinished, test } from "vitest";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { freePorts, listenOnLoopback } from "../../src/sandbox/network.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { fleetsync } from "../support/cli.ts";

const scratch = scratchFolder();
afterAll(() => scratch.remove());
const real = loadClusterAccess(inject("plane"));
let files = 0;

function file(text) {
  const path = join(scratch.path, String(files++));
  writeFileSync(path, text);
  return path;
}

const kubeconfig = (cluster, user) =>
  file(
    JSON.stringify({
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [
        {
          name: "c",
          cluster: { server: real.cluster.server, "certificate-authority-data": real.cluster.caData, ...cluster },
        },
      ],
      users: [{ name: "u", user }],
    }),
  );

async function webPage(status) {
  const server = createServer((_request, response) => response.writeHead(status).end("<html>\n<p>Hello</p>\n</html>"));
  onTestFinished(() => void server.close());
  return kubeconfig({ server: `http://127.0.0.1:${await listenOnLoopback(server)}` }, {});
}

const admin = { "client-certificate-data": real.user.certData, "client-key-data": real.user.keyData };
const plugin = {
  exec: { command: process.execPath, args: ["-e", "console.error('not\\nlogged in'); process.exit(1)"] },
};

test.each([
  ["an absent kubeconfig", "run", () => join(scratch.path, "absent"), /cannot read the kubeconfig .*ENOENT/],
  ["one that is not YAML", "doctor", () => file("a: [\nb"), /cannot read the kubeconfig/],
  ["a stale token", "run", () => kubeconfig({}, { token: "stale" }), /refused the kubeconfig's credentials/],
  [
    "a closed port",
    "install",
    async () => kubeconfig({ server: `https://127.0.0.1:${(await freePorts(1))[0]}` }, {}),
    /cannot reach the API server at https:.*ECONNREFUSED/,
  ],
  ["a gateway's error page", "uninstall", () => webPage(502), /answered 502: <html> <p>/],
  ["a web site", "doctor", () => webPage(200), /is not JSON/],
  [
    "missing rights",
    "status",
    () => kubeconfig({}, { ...admin, as: "nobody" }),
    /"nobody" cannot list resource "subscriptions".*administrator/,
  ],
])("%s gives one line from `%s`", async (_what, command, prepare, expected) => {
  const { status, stdout, stderr } = await fleetsync([command, "--kubeconfig", await prepare()]);
  expect(stderr).toMatch(expected);
  expect([status, stdout, stderr]).toEqual([1, "", expect.stringMatching(/^fleetsync: .*\n$/)]);
});

test("a login plugin that fails shows its own output, as with kubectl, and then one line", async () => {
  const { status, stdout, stderr } = await fleetsync(["status", "--kubeconfig", kubeconfig({}, plugin)]);
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/^(not\nlogged in\n)+fleetsync: cannot get credentials .* ended with status 1.*\n$/);
});
