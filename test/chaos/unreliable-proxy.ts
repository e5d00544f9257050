import { readFileSync, writeFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import https from "node:https";
import { dirname, join } from "node:path";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { refuse } from "../support/api-proxy.ts";

/**
 * A TLS proxy before a control plane, through which every client keeps its own identity. `failure`, when set, chooses
 * for each request: nothing, or `{ code, headers, afterActing }`. With no code, the connection is dropped.
 */
export async function startUnreliableProxy({ kubeconfig, server: upstream, admin }) {
  const read = (name) => readFileSync(join(dirname(kubeconfig), name));
  const ca = read("ca.crt");
  const { certData, keyData } = admin.access.user;
  const asAdmin = new https.Agent({ keepAlive: true, ca, cert: atob(certData), key: atob(keyData) });
  const anonymous = new https.Agent({ keepAlive: true, ca });
  /** By the client's port, since a request of HTTP/2 has only a stand-in for its socket. */
  const sockets = new Map();
  const stalled = new WeakSet();

  const tls = { ca, cert: read("server.crt"), key: read("server.key"), requestCert: true, rejectUnauthorized: false };
  // HTTP/2, as the API server speaks. It has no time-outs, so a stalled connection lasts until the client gives up.
  const server = createSecureServer({ ...tls, allowHTTP1: true }, (request, response) => {
    const { method } = request;
    const socket = sockets.get(request.socket.remotePort);
    if (!socket || socket.destroyed) return;
    if (stalled.has(socket)) return void request.resume();
    const failure = proxy.failure?.(request);
    const fail = () => (failure?.code ? refuse(response, failure.code, "a fault", failure.headers) : socket.destroy());
    if (failure && !failure.afterActing) return void fail();

    const stated = endToEnd(request.headers);
    const { CN: user, O: groups = [] } = (socket.authorized && socket.getPeerCertificate().subject) || {};
    const identity = user && user !== "admin" && { "impersonate-user": user, "impersonate-group": groups };
    const options = { method, headers: { ...stated, ...identity }, agent: user ? asAdmin : anonymous };
    const unlessStalled = (act) => (value) => void (stalled.has(socket) || act(value));
    const breakOff = unlessStalled(() => socket.destroy());
    const forwarded = https.request(upstream + request.url, options, (answer) => {
      answer.on("error", breakOff);
      if (failure) return void answer.destroy(void fail());
      const pass = (chunk) => {
        if (chunk.includes('"reason":"Expired"')) proxy.expiries++;
        response.write(chunk);
      };
      unlessStalled(() => response.writeHead(answer.statusCode, endToEnd(answer.headers)).flushHeaders())();
      answer.on("data", unlessStalled(pass)).on("end", unlessStalled(response.end.bind(response)));
    });
    request.pipe(forwarded.on("error", breakOff));
    response.on("close", () => response.writableEnded || forwarded.destroy());
  });
  server.on("secureConnection", (socket) => {
    const port = socket.remotePort;
    sockets.set(
      port,
      socket.on("close", () => sockets.get(port) === socket && sockets.delete(port)),
    );
  });
  const url = `https://127.0.0.1:${await listenOnLoopback(server)}`;

  const proxy = {
    url,
    /** The administrator's, by way of this proxy. */
    kubeconfig: `${kubeconfig}-by-proxy`,
    failure: undefined,
    /** How often the API server has said that a client's place in history is gone. */
    expiries: 0,
    /** Closes the connections that `isChosen` picks. */
    drop(isChosen = () => true) {
      for (const socket of sockets.values()) if (isChosen()) socket.destroy();
    },
    /** Every open connection stays open, and never carries another byte. New ones work. */
    stall() {
      for (const socket of sockets.values()) stalled.add(socket);
      return sockets.size;
    },
    async stop() {
      server.close();
      proxy.drop();
      asAdmin.destroy();
      anonymous.destroy();
    },
  };
  writeFileSync(proxy.kubeconfig, readFileSync(kubeconfig, "utf8").replace(upstream, url));
  return proxy;
}

function endToEnd(headers) {
  const isOwn = (name) => /^(:|(host|connection|keep-alive|transfer-encoding)$)/.test(name);
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isOwn(name)));
}
