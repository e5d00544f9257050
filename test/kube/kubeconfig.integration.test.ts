import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../src/kube/connection.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { proxyOf } from "../../src/kube/proxy.ts";
import { createAuthority } from "../../src/sandbox/certificates.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { serve, startProxy } from "../channel/support/servers.ts";
import { fleetsync } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { findTools } from "../support/plane.ts";

const scratch = scratchFolder();
afterAll(() => scratch.remove());
afterEach(() => vi.unstubAllEnvs());
const authority = await createAuthority("test");
const file = join(scratch.path, "config");

/** A TLS server that says it is an old Kubernetes, and a kubeconfig that calls it `host`. */
async function apiServer({ host = "127.0.0.1", user = { token: "t" }, certified = {}, ...cluster } = {}) {
  const answer = (_request, response) => response.end('{"gitVersion":"v1.25.16-eks-1"}');
  const server = await serve(answer, await authority.issue("CN=api", certified.names));
  const entry = { server: `https://${host}:${server.port}`, "certificate-authority-data": btoa(authority.cert) };
  const config = {
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
    clusters: [{ name: "a", cluster: { ...entry, ...cluster } }],
    users: [{ name: "a", user }],
  };
  writeFileSync(file, JSON.stringify(config));
  return server;
}

function open() {
  const connection = new Connection(loadClusterAccess({ kubeconfig: file }));
  onTestFinished(() => connection.close());
  return () => connection.json({ method: "GET", path: "/version" });
}

async function kubectl(env = {}) {
  const args = [`--kubeconfig=${file}`, "get", "--raw=/version"];
  const { stdout } = await promisify(execFile)((await findTools()).kubectl, args, {
    env: { HOME: scratch.path, ...env },
  });
  return JSON.parse(stdout);
}

/** A SOCKS 5 proxy that takes every name for loopback. */
async function startSocks() {
  const names = [];
  const server = createServer(async (socket) => {
    socket.on("error", () => {});
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, "data");
    names.push(request.subarray(5, -2).toString());
    const onward = connect(request.readUInt16BE(request.length - 2), "127.0.0.1", () => {
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      socket.pipe(onward).pipe(socket);
    }).on("error", () => {});
  });
  onTestFinished(() => void server.close());
  return { url: `socks5://127.0.0.1:${await listenOnLoopback(server)}`, names };
}

describe("proxies", () => {
  const behindProxy = { host: "api.cluster.test", certified: { names: [{ type: "dns", value: "api.cluster.test" }] } };

  test("a server that is named by its address is checked against that address", async () => {
    const proxy = await startProxy();
    await apiServer({ "proxy-url": proxy.url, certified: { names: [{ type: "ip", value: "127.0.0.1" }] } });
    expect(await open()()).toEqual(await kubectl());
    expect(proxy.requests).toHaveLength(2);

    await apiServer({ "proxy-url": proxy.url, certified: { names: [{ type: "dns", value: "localhost" }] } });
    await expect(open()()).rejects.toThrow(/127.0.0.1 is not in the cert's list/);
  });

  test("HTTPS_PROXY is followed, as kubectl does", async () => {
    const proxy = await startProxy();
    const { port } = await apiServer(behindProxy);
    vi.stubEnv("https_proxy", proxy.url);
    expect(await open()()).toEqual(await kubectl({ HTTPS_PROXY: proxy.url }));
    expect(proxy.requests.map(({ url }) => url)).toEqual(Array(2).fill(`api.cluster.test:${port}`));
  });

  test("a SOCKS proxy resolves the name, as for kubectl", async () => {
    const proxy = await startSocks();
    await apiServer({ ...behindProxy, "proxy-url": proxy.url });
    expect(await open()()).toEqual(await kubectl());
    expect(proxy.names).toEqual(["api.cluster.test", "api.cluster.test"]);
  });

  test("a silent proxy fails the request, and is left on close", async () => {
    const sockets = [];
    const proxy = createServer((socket) => sockets.push(socket.on("error", () => {}).resume()));
    onTestFinished(() => void proxy.close());
    await apiServer({ "proxy-url": `http://127.0.0.1:${await listenOnLoopback(proxy)}` });
    let expire;
    const after = (_delay, callback) => {
      expire = callback;
      return () => {};
    };
    const connection = new Connection(loadClusterAccess({ kubeconfig: file }), { clock: { now: Date.now, after } });
    const answer = connection.json({ method: "GET", path: "/version" });
    await once(proxy, "connection");
    expire();
    await expect(answer).rejects.toThrow("no answer within");
    connection.close();
    await eventually(() => expect(sockets.map(({ closed }) => closed)).toEqual([true]));
  });

  test("ALL_PROXY is not followed, as kubectl does not", () => {
    for (const name of ["https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
    vi.stubEnv("all_proxy", "socks5://proxy.test:1080");
    expect(proxyOf({ cluster: { server: "https://api.a.test" } })).toBeUndefined();
  });

  test.each([
    ["https://10.1.2.3", "", {}, true],
    ["https://10.1.2.3", "a.test, 10.0.0.0/8", {}, false],
    ["https://10.1.2.3", "10.0.0.0/16,10.0.0.0/99", {}, true],
    ["https://[fd00::1]:6443", "fd00::/8", {}, false],
    ["https://api.a.test", ".a.test", {}, false],
    ["https://api.a.test:6443", "b.test,A.test", {}, false],
    ["https://api.a.test:6443", "a.test:6443", {}, false],
    ["https://api.a.test:6443", "a.test:443,pi.a.test", {}, true],
    ["https://[fd00::1]:6443", "fd00::1", {}, false],
    ["https://localhost:6443", "", {}, false],
    ["https://127.0.0.2", "", {}, false],
    ["https://10.1.2.3", "", { isPod: true }, false],
  ])("whether %s with NO_PROXY=%j and %j uses HTTPS_PROXY is %s", (server, exempt, access, isUsed) => {
    vi.stubEnv("https_proxy", "proxy.test:3128");
    vi.stubEnv("no_proxy", exempt || "other.test");
    expect(proxyOf({ ...access, cluster: { server } })).toBe(isUsed ? "http://proxy.test:3128" : undefined);
  });
});

describe("credential plugins", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const plugin = (script, more) => ({
    exec: { apiVersion, command: process.execPath, args: ["-e", script], interactiveMode: "IfAvailable", ...more },
  });
  const issuing = (status) =>
    `console.log(JSON.stringify({apiVersion: "${apiVersion}", kind: "ExecCredential", status: ${status}}))`;

  test("a plugin is told what kubectl tells it", async () => {
    const log = join(scratch.path, "info");
    const script = `fs.appendFileSync(process.env.LOG, process.env.KUBERNETES_EXEC_INFO + "\\n"); ${issuing('{token: "t"}')}`;
    await apiServer({
      user: plugin(script, { provideClusterInfo: true, env: [{ name: "LOG", value: log }] }),
      extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "fleet" } }],
    });
    await kubectl();
    await open()();
    const [theirs, ours] = readFileSync(log, "utf8").trim().split(/\n+/).map(JSON.parse);
    expect(ours).toEqual(theirs);
  });

  test("a plugin's prompt reaches the user, and install refuses an old cluster before any write", async () => {
    const { requests } = await apiServer({
      user: plugin(`console.error("Enter code AB-CD"); ${issuing('{token: "t"}')}`),
    });
    const { stderr } = await fleetsync(["install", `--kubeconfig=${file}`]);
    expect(stderr).toMatch(/Enter code AB-CD\n.*Kubernetes 1.30 or later.*v1.25.16-eks-1; nothing was installed/s);
    expect(requests.map(({ url }) => url)).toEqual(["/version"]);
  });

  test("a command ends at once when its plugin is not installed", async () => {
    await apiServer({ user: plugin("", { command: "no-such-plugin" }) });
    expect(await fleetsync(["install", `--kubeconfig=${file}`])).toMatchObject({ status: 1 });
  });

  test.each([
    [plugin("process.exit(3)"), /ended with status 3/],
    [plugin("console.log('s3cret')"), /printed no ExecCredential with a token or a certificate$/],
    [plugin("", { command: "no-such-plugin", installHint: "see the wiki" }), /not installed; see the wiki/],
    [plugin("", { interactiveMode: "Always" }), /not a terminal/],
  ])("a plugin that gives nothing says why (%#)", async (user, why) => {
    await apiServer({ user });
    await expect(open()()).rejects.toThrow(why);
  });
});
