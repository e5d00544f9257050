import { readFileSync, writeFileSync } from "node:fs";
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
  const sockets = new Set();
  const stalled = new WeakSet();

  const tls = { ca, cert: read("server.crt"), key: read("server.key"), requestCert: true, rejectUnauthorized: false };
  // No time-outs of its own: a stalled connection lasts until the client gives up.
  const server = https.createServer({ ...tls, keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) => {
    const { socket, method } = request;
    if (stalled.has(socket)) return void request.resume();
    const failure = proxy.failure?.(request);
    const fail = () => (failure?.code ? refuse(response, failure.code, "a fault", failure.headers) : socket.destroy());
    if (failure && !failure.afterActing) return void fail();

    const { host: _host, ...stated } = request.headers;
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
      unlessStalled(() => response.writeHead(answer.statusCode, answer.headers).flushHeaders())();
      answer.on("data", unlessStalled(pass)).on("end", unlessStalled(response.end.bind(response)));
    });
    request.pipe(forwarded.on("error", breakOff));
    response.on("close", () => response.writableFinished || forwarded.destroy());
  });
  server.on("secureConnection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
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
      for (const socket of sockets) if (isChosen()) socket.destroy();
    },
    /** Every open connection stays open, and never carries another byte. New ones work. */
    stall() {
      for (const socket of sockets) stalled.add(socket);
      return sockets.size;
    },
    async stop() {
      server.close().closeAllConnections();
      asAdmin.destroy();
      anonymous.destroy();
    },
  };
  writeFileSync(proxy.kubeconfig, readFileSync(kubeconfig, "utf8").replace(upstream, url));
  return proxy;
}
