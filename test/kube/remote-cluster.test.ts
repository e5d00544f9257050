import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { Cluster } from "../../src/kube/cluster.ts";
import { createLogger } from "../../src/kube/log.ts";
import { remoteAccess, remoteCluster } from "../../src/kube/remote-cluster.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";

const server = "https://api.east.invalid:6443";
const secret = (text, key = "kubeconfig") => ({
  metadata: { namespace: "east", name: "admin" },
  data: { [key]: btoa(text) },
});
const config = ({ cluster, user, otherUser = {}, ...rest } = {}) =>
  stringify({
    "current-context": "main",
    contexts: [{ name: "main", context: { cluster: "east", user: "admin" } }],
    clusters: [{ name: "east", cluster: { server, ...cluster } }],
    users: [
      { name: "admin", user: { token: "hunter2", ...user } },
      { name: "other", user: otherUser },
    ],
    ...rest,
  });

test.each([
  ["Hive's key", secret(config())],
  ["Cluster API's key", secret(config(), "value")],
  ["CRLF", secret(config().replaceAll("\n", "\r\n"))],
  ["one context that is not current", secret(config({ "current-context": "" }))],
  ["empty fields", secret(config({ user: { exec: null, tokenFile: "" } }))],
])("a kubeconfig is read with %s", (_what, given) => {
  expect(remoteAccess(given)).toMatchObject({ cluster: { server }, user: { token: "hunter2" } });
});

test.each([
  [{ user: { exec: { command: "absent-helper" } } }, "users[0].user.exec would run a command"],
  [{ user: { "auth-provider": { name: "oidc" } } }, "users[0].user.auth-provider would run a command"],
  [{ user: { tokenFile: "absent" } }, "users[0].user.tokenFile would read a local file"],
  [{ otherUser: { "token-file": "absent" } }, "users[1].user.token-file would read a local file"],
  [{ user: { "client-certificate": "absent" } }, "use client-certificate-data"],
  [{ user: { "client-key": "absent" } }, "use client-key-data"],
  [{ cluster: { "certificate-authority": "absent" } }, "clusters[0].cluster.certificate-authority would read"],
  [{ user: { "<<": { tokenFile: "absent" } } }, "is not supported"],
  [{ cluster: { server: "http://api.east.invalid" } }, "must be an https:// URL"],
  [{ cluster: { server: "https://admin:hunter2@api.east.invalid" } }, "without a user or password"],
  [{ "current-context": "elsewhere" }, "needs a current-context"],
  [{ users: [null] }, "a name on every entry"],
])("%j is refused", (change, message) => {
  expect(() => remoteAccess(secret(config(change)))).toThrow(message);
  expect(() => remoteAccess(secret(config(change)))).toThrow(/^the Secret east\/admin(?!.*hunter2)/s);
});

test("a Secret without a kubeconfig is named, and not quoted", () => {
  expect(() => remoteAccess(secret("token: [hunter2"))).toThrow(/^the Secret east\/admin does not hold a [\w ]+$/);
  expect(() => remoteAccess(secret(config(), "other"))).toThrow("has no key kubeconfig or value");
});

test("a deposed leader writes nothing to a remote cluster", async () => {
  let connections = 0;
  const listener = createServer((socket) => socket.destroy(void connections++));
  onTestFinished(() => void listener.close());
  const given = secret(config({ cluster: { server: `https://127.0.0.1:${await listenOnLoopback(listener)}` } }));
  let leads = true;
  const hub = new Cluster(remoteAccess(given), createLogger("silent")).fencedBy(() => leads);
  const { connection } = remoteCluster(hub, given).client;
  const write = () => connection.json({ method: "POST", path: "/x", body: {} });
  await expect(write()).rejects.toThrow("cannot reach");
  leads = false;
  await expect(write()).rejects.toThrow("no longer leads");
  expect(connections).toBe(1);
});
