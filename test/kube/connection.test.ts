import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { Connection } from "../../src/kube/connection.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { manualClock } from "../support/manual-clock.ts";

const scratch = scratchFolder();
afterAll(() => scratch.remove());
const get = { method: "GET", path: "/x" };

function kubeconfig(file, { server = "https://127.0.0.1:1", user = {}, name = "a", namespace } = {}) {
  const config = {
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { server } }],
    users: [{ name, user }],
  };
  writeFileSync(join(scratch.path, file), JSON.stringify(config));
  return join(scratch.path, file);
}

/** A server that misbehaves in ways that the real one cannot be asked to. */
async function connectTo(handler, user) {
  const seen = { requests: [], connections: 0 };
  const server = createServer((request, response) => handler(response, seen.requests.push(request), request));
  server.on("connection", () => seen.connections++);
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const clock = manualClock();
  const connection = new Connection(loadClusterAccess({ kubeconfig: kubeconfig("config", { server: url, user }) }), {
    clock,
  });
  onTestFinished(() => {
    connection.close();
    server.close().closeAllConnections();
  });
  return { connection, clock, seen };
}

describe("requests", () => {
  test("share one kept-alive connection", async () => {
    const { connection, seen } = await connectTo((response) => response.end("{}"));
    for (let index = 0; index < 20; index++) await connection.json(get);
    expect(seen.connections).toBe(1);
  });

  test.each([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12])(
    "that are cancelled after %i steps on a reused socket leave no rejection unhandled",
    async (steps) => {
      const { connection, seen } = await connectTo((response, count) => count === 1 && response.end("{}"));
      await connection.json(get);
      const cancel = new AbortController();
      const outcome = connection.json({ ...get, signal: cancel.signal }).catch(String);
      for (let step = 0; step < steps; step++) await (step < 10 ? undefined : setImmediate());
      cancel.abort();
      connection.close();
      expect(await outcome).toContain("cancelled");
      await setImmediate();
      expect(seen.connections).toBe(1);
    },
  );

  test("wait as long as Retry-After says, and back off by themselves without it", async () => {
    const { connection, clock } = await connectTo((response, count) =>
      count < 3
        ? refuse(response, 429, "slow down", count === 1 ? { "Retry-After": "7" } : {})
        : response.end('{"ok":true}'),
    );
    const answer = connection.json({ method: "POST", path: "/x", body: {} });
    for (const wait of [7000, 500]) {
      await eventually(() => expect(clock.pending()).toEqual([wait]));
      await clock.advance(wait);
    }
    expect(await answer).toEqual({ ok: true });
  });

  test.each([
    ["before the headers", () => {}],
    ["in the middle of the body", (response) => response.write('{"half":')],
  ])("have a deadline when the server stalls %s", async (_when, handler) => {
    const { connection, clock, seen } = await connectTo(handler);
    const failure = connection.json(get).catch((error) => error);
    await eventually(() => expect(seen.requests).toHaveLength(1));
    await clock.advance(40_000);
    expect(await failure).toMatchObject({
      name: "ConnectionError",
      message: expect.stringContaining("no answer within 40 s"),
    });
  });

  test("a silent watch is given up, however it was split into chunks before", async () => {
    const { connection, clock } = await connectTo((response) =>
      response.write("on", () => response.write("e\ntwo\nthr")),
    );
    const lines = [];
    const failure = (async () => {
      for await (const line of connection.lines(get, 5000)) lines.push(line);
    })().catch((error) => error);
    await eventually(() => expect(lines).toEqual(["one", "two"]));
    await clock.advance(5000);
    expect((await failure).message).toContain("no answer within 5 s");
  });

  test("one that gets no answer ends the watches and the idle sockets, which have probably stalled too", async () => {
    const sockets = new Set();
    const stalled = new Set();
    const { connection, clock, seen } = await connectTo((response, _count, { socket, url }) => {
      sockets.add(socket);
      if (url === "/x" && !stalled.has(socket)) response.end("{}");
    });
    const watch = () => connection.lines({ method: "GET", path: "/watch" }, 200_000).next();
    const watching = watch().catch((error) => error.message);
    await Promise.all([1, 2, 3].map(() => connection.json(get)));
    await eventually(() => expect(sockets.size).toBe(4));
    for (const socket of sockets) stalled.add(socket);

    const ask = async (count) => {
      const failure = connection.json(get).catch((error) => error.message);
      await eventually(() => expect(seen.requests).toHaveLength(count));
      await clock.advance(20_000);
      return { failure };
    };
    const [first, second] = [await ask(5), await ask(6)];
    expect(await first.failure).toContain("no answer within 40 s");
    expect(await watching).toContain("another request got no answer");
    expect(await connection.json(get)).toEqual({});

    // The second was sent on the old sockets, so it says nothing of the new ones.
    watch().catch(() => {});
    await clock.advance(20_000);
    expect(await second.failure).toContain("no answer within 40 s");
    expect(clock.pending()).toEqual([180_000]);
  });

  test("only a 404 reads as absence", async () => {
    const { connection } = await connectTo((response, count) => refuse(response, count === 1 ? 404 : 500));
    const read = () => new KubeClient(connection).get(configMaps, { namespace: "n", name: "c" });
    expect(await read()).toBeUndefined();
    await expect(read()).rejects.toMatchObject({ status: 500 });
  });

  test("a name cannot change the path", async () => {
    const { connection, seen } = await connectTo((response) => response.end("{}"));
    const read = (name) => new KubeClient(connection).get(configMaps, { namespace: "n", name });
    for (const name of ["..", "../secrets/s", "", "a%2Fb"])
      await expect(read(name)).rejects.toThrow("not a valid name");
    await read("a?watch=true#");
    expect(seen.requests.map(({ url }) => url)).toEqual(["/api/v1/namespaces/n/configmaps/a%3Fwatch%3Dtrue%23"]);
  });
});

describe("credentials", () => {
  test("a token file is read again when the server refuses the old token", async () => {
    writeFileSync(join(scratch.path, "token"), "old\n");
    const { connection, seen } = await connectTo(
      (response, count) => (count === 2 ? refuse(response, 401) : response.end("{}")),
      { tokenFile: "token" },
    );
    await connection.json(get);
    writeFileSync(join(scratch.path, "token"), "new\n");
    await connection.json(get);
    expect(seen.requests.map(({ headers }) => headers.authorization)).toEqual([
      "Bearer old",
      "Bearer old",
      "Bearer new",
    ]);
  });

  test("an exec plugin runs once for a burst of requests", async () => {
    const script = "console.log(JSON.stringify({status: {token: String(process.pid)}}))";
    const { connection, seen } = await connectTo((response) => response.end("{}"), {
      exec: { command: process.execPath, args: ["-e", script] },
    });
    await Promise.all(Array.from({ length: 10 }, () => connection.json(get)));
    expect([...new Set(seen.requests.map(({ headers }) => headers.authorization))]).toEqual([
      expect.stringMatching(/^Bearer \d+$/),
    ]);
  });
});

describe("kubeconfig", () => {
  test("KUBECONFIG is merged, the first file winning", () => {
    const files = [
      kubeconfig("one", { namespace: "first" }),
      "absent",
      kubeconfig("two", { namespace: "second" }),
      kubeconfig("three", { name: "b" }),
    ];
    const env = { KUBECONFIG: files.join(delimiter) };
    expect(loadClusterAccess({}, env).namespace).toBe("first");
    expect(loadClusterAccess({ context: "b" }, env)).toMatchObject({ namespace: "default", cluster: { name: "b" } });
  });

  test("each fault is one line that quotes no credential", () => {
    mkdirSync(join(scratch.path, "folder"));
    writeFileSync(join(scratch.path, "broken"), "users:\n- token: hunter2\n bad: [");
    expect(() => loadClusterAccess({ kubeconfig: join(scratch.path, "broken") })).toThrow(
      /^cannot read the kubeconfig (?!.*hunter2)[^\n]*$/,
    );
    expect(() => loadClusterAccess({ kubeconfig: join(scratch.path, "folder") })).toThrow("cannot read the kubeconfig");
    expect(() => loadClusterAccess({ kubeconfig: kubeconfig("one"), context: "z" })).toThrow(
      'no context "z"; pass --context (known: a)',
    );
    expect(() => loadClusterAccess({}, { KUBECONFIG: "absent" })).toThrow("pass --kubeconfig");
  });
});
