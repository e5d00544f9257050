import { constants, createSecureServer } from "node:http2";
import https from "node:https";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../src/kube/connection.ts";
import { createAuthority } from "../../src/sandbox/certificates.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { eventually } from "../support/eventually.ts";
import { manualClock } from "../support/manual-clock.ts";

const authority = await createAuthority("test");
const serving = await authority.issue("CN=server");
const get = { method: "GET", path: "/x" };
const post = { method: "POST", path: "/x", body: {} };

async function connectTo(server, cluster = {}) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  const url = `https://127.0.0.1:${await listenOnLoopback(server)}`;
  const clock = manualClock();
  const access = { cluster: { server: url, caData: btoa(authority.cert), ...cluster }, user: {} };
  const connection = new Connection(access, { clock });
  onTestFinished(() => {
    connection.close();
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { connection, clock, sockets };
}

/** `handler` gets each request's stream and number. Watches are answered with one line, and stay open. */
async function overHttp2(handler, settings) {
  const streams = [];
  const server = createSecureServer({ ...serving, settings }).on("stream", (stream, headers) => {
    stream.on("error", () => {}).resume();
    if (headers[":path"] === "/watch") stream.write("open\n", stream.respond());
    else handler(stream, streams.push(stream));
  });
  return { ...(await connectTo(server)), streams };
}

const answer = (stream) => stream.end("{}", stream.respond());

async function openWatch(connection) {
  const lines = connection.lines({ method: "GET", path: "/watch" }, 200_000);
  expect((await lines.next()).value).toBe("open");
  return lines;
}

test("60 watches and a burst of requests share one socket", async () => {
  const { connection, sockets } = await overHttp2(answer);
  await Promise.all(Array.from({ length: 60 }, () => openWatch(connection)));
  await Promise.all(Array.from({ length: 100 }, () => connection.json(post)));
  expect(sockets).toHaveLength(1);
});

test("watches that fill the server's limit of streams hold up no request", async () => {
  const { connection, sockets } = await overHttp2(answer, { maxConcurrentStreams: 5 });
  await Promise.all(Array.from({ length: 10 }, () => openWatch(connection)));
  expect(await connection.json(post)).toEqual({});
  expect(sockets).toHaveLength(3);
});

test("large writes go at once", async () => {
  const { connection } = await overHttp2((stream) => stream.on("end", () => answer(stream)));
  const body = { text: "é".repeat(500_000) };
  const answers = await Promise.all(Array.from({ length: 30 }, () => connection.json({ ...post, body })));
  expect(answers).toEqual(Array(30).fill({}));
});

test("a server that says GOAWAY keeps its watches, and later requests go on a new socket", async () => {
  const { connection, sockets } = await overHttp2((stream, count) => {
    if (count === 1) stream.session.goaway();
    answer(stream);
  });
  const watch = await openWatch(connection);
  for (let index = 0; index < 3; index++) await connection.json(post);
  expect(sockets.map(({ closed }) => closed)).toEqual([false, false]);
  await watch.return();
  await eventually(() => expect(sockets.map(({ closed }) => closed)).toEqual([true, false]));
});

test("a request that the server refused unread goes again, though not for ever", async () => {
  const refuse = (stream) => stream.close(constants.NGHTTP2_REFUSED_STREAM);
  const { connection } = await overHttp2((stream, count) => (count === 2 ? answer(stream) : refuse(stream)));
  expect(await connection.json(post)).toEqual({});
  await expect(connection.json(post)).rejects.toMatchObject({ name: "ConnectionError" });
});

test.each([
  ["a GET goes again", get, "answered", 3],
  ["a POST does not", post, "ConnectionError", 2],
])("when a connection that was in use is lost, %s", async (_what, request, outcome, requests) => {
  const rig = await overHttp2((stream, count) => (count === 2 ? rig.sockets[0].destroy() : answer(stream)));
  await rig.connection.json(get);
  const sent = rig.connection.json(request).then(() => "answered");
  expect(await sent.catch(({ name }) => name)).toBe(outcome);
  expect(rig.streams).toHaveLength(requests);
});

test.each([
  ["is cancelled", (stream) => stream.close(constants.NGHTTP2_CANCEL)],
  ["is reset", (stream) => stream.close(constants.NGHTTP2_INTERNAL_ERROR)],
  ["loses its connection", (stream) => stream.session.destroy()],
])("an answer that %s halfway is a failure", async (_what, end) => {
  const { connection } = await overHttp2((stream) => {
    stream.respond();
    stream.write('{"half":', () => end(stream));
  });
  await expect(connection.json(get)).rejects.toMatchObject({ name: "ConnectionError" });
});

test("a request with no answer ends the watches, and its socket is replaced", async () => {
  const { connection, clock, sockets, streams } = await overHttp2((stream, count) => count > 1 && answer(stream));
  const watching = (await openWatch(connection)).next().catch((error) => error.message);
  const failure = connection.json(get).catch((error) => error.message);
  await eventually(() => expect(streams).toHaveLength(1));
  await clock.advance(40_000);
  expect(await failure).toContain("no answer within 40 s");
  expect(await watching).toContain("another request got no answer");
  expect(await connection.json(get)).toEqual({});
  await eventually(() => expect(sockets.map(({ closed }) => closed)).toEqual([true, false]));
});

test("a watch that loses its connection fails, and one that the server ends does not", async () => {
  const { connection, sockets } = await overHttp2((stream) => stream.end("last\n", stream.respond()));
  const ended = connection.lines(get, 200_000);
  expect([await ended.next(), await ended.next()]).toEqual([{ value: "last", done: false }, { done: true }]);
  const watch = await openWatch(connection);
  sockets[0].destroy();
  await expect(watch.next()).rejects.toMatchObject({ name: "ConnectionError" });
});

test.each([
  ["timed out", "a new socket", "TimeoutError", 2],
  ["lost interest", "the same socket", "AbortError", 1],
])("after a caller has %s, the next request takes %s", async (_what, _which, name, count) => {
  const { connection, sockets, streams } = await overHttp2((stream, number) => number > 1 && answer(stream));
  const caller = new AbortController();
  const failure = connection.json({ ...get, signal: caller.signal });
  await eventually(() => expect(streams).toHaveLength(1));
  caller.abort(new DOMException("", name));
  await expect(failure).rejects.toThrow("cancelled");
  expect(await connection.json(get)).toEqual({});
  expect(sockets).toHaveLength(count);
});

test("an answer may carry hundreds of warnings", async () => {
  const warning = Array.from({ length: 300 }, (_, index) => `299 - "${index}"`);
  const { connection } = await overHttp2((stream) => stream.end("{}", stream.respond({ warning })));
  expect(await connection.json(post)).toEqual({});
});

test("a handshake that stalls is given up", async () => {
  const { connection, clock, sockets } = await connectTo(createServer((socket) => socket.resume()));
  const failure = connection.json(get).catch((error) => error.message);
  await eventually(() => expect(sockets).toHaveLength(1));
  await clock.advance(40_000);
  expect(await failure).toContain("no answer within 40 s");
  await eventually(() => expect(sockets[0].closed).toBe(true));
});

test.each([
  ["an unknown authority", { caData: undefined }, "verify"],
  ["another name", { tlsServerName: "other.invalid" }, "altnames"],
])("a certificate of %s is refused", async (_what, cluster, words) => {
  const { connection } = await connectTo(createSecureServer(serving).on("stream", answer), cluster);
  await expect(connection.json(get)).rejects.toThrow(words);
});

test.each([
  ["the server has no HTTP/2", https.createServer, ""],
  ["DISABLE_HTTP2 is set", createSecureServer, "true"],
])("HTTP/1.1 is used when %s", async (_when, create, disabled) => {
  vi.stubEnv("DISABLE_HTTP2", disabled);
  onTestFinished(() => vi.unstubAllEnvs());
  const server = create({ ...serving, allowHTTP1: true }, (request, response) => response.end(request.httpVersion));
  const { connection } = await connectTo(server);
  expect(await connection.json(get)).toBe(1.1);
});
