import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { freePorts, listenOnLoopback } from "../../../src/sandbox/network.ts";
import { Daemon } from "../../../src/sandbox/process.ts";
import { eventually } from "../../support/eventually.ts";

/** Serves on loopback for the length of one test, and records each request. */
export async function serve(handler, tls) {
  const requests = [];
  const listener = (request, response) => {
    const client = request.socket.getPeerCertificate?.().subject?.CN;
    requests.push({ url: request.url, headers: request.headers, client });
    handler(request, response);
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  const port = await listenOnLoopback(server);
  onTestFinished(() => server.close().closeAllConnections());
  return { server, port, requests, url: `${tls ? "https" : "http"}://127.0.0.1:${port}` };
}

export const requiring = (authorization, handler) => (request, response) =>
  request.headers.authorization === authorization ? handler(request, response) : response.writeHead(401).end();

/** A forward proxy that reaches only loopback. */
export async function startProxy() {
  const proxy = await serve((request, response) => {
    const { port, pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const onward = http.request({ host: "127.0.0.1", port, path: pathname + search, method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward);
  });
  proxy.server.on("connect", (request, socket) => {
    proxy.requests.push({ url: request.url, headers: request.headers });
    socket.on("error", () => {});
    onTestFinished(() => void socket.destroy());
    if (proxy.isHung) return;
    const onward = connect(Number(request.url.split(":")[1]), "127.0.0.1", () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    }).on("error", () => {});
  });
  return proxy;
}

const sshd = "/usr/sbin/sshd";

/** CI must run the SSH tests, so there they fail instead. */
export const lacksSshd = !existsSync(sshd) && !process.env.CI;

export function sshKey(folder, name, ...flags) {
  const path = join(folder, name);
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "", ...flags, "-f", path]);
  return { path, private: readFileSync(path, "utf8"), public: readFileSync(`${path}.pub`, "utf8").trim() };
}

/** OpenSSH on two loopback ports. `old` drops GIT_PROTOCOL, as a server does by default, and so speaks version 0. */
export async function startSshd(folder, authorized) {
  // Run by root, it insists on the empty folder that its service would have made.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true, mode: 0o755 });
  const hostKeys = { ed25519: sshKey(folder, "host"), ecdsa: sshKey(folder, "host-ecdsa", "-t", "ecdsa") };
  const [port, oldPort] = await freePorts(2);
  const config = [
    `ListenAddress 127.0.0.1:${port}`,
    `ListenAddress 127.0.0.1:${oldPort}`,
    ...Object.values(hostKeys).map(({ path }) => `HostKey ${path}`),
    `AuthorizedKeysFile ${join(folder, "authorized")}`,
    `SetEnv HOME=${folder}`,
    "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no",
    "DisableForwarding yes\nPermitUserRC no",
    `Match LocalPort ${port}\nAcceptEnv GIT_PROTOCOL\n`,
  ];
  writeFileSync(join(folder, "authorized"), authorized.map((key) => `${key.public}\n`).join(""));
  writeFileSync(join(folder, "sshd_config"), config.join("\n"));
  const daemon = new Daemon(sshd, ["-D", "-e", "-f", join(folder, "sshd_config")], join(folder, "sshd.log"));
  await eventually(() => expect(daemon.logTail().match(/Server listening/g), daemon.logTail()).toHaveLength(2), 15_000);
  const at = (number) => ({
    url: (path) => `ssh://${userInfo().username}@127.0.0.1:${number}${path}`,
    pin: (key = hostKeys.ed25519) => `[127.0.0.1]:${number} ${key.public}`,
  });
  return { ...at(port), old: at(oldPort), hostKeys, stop: () => daemon.stop() };
}

/** Entries are contents by path, or a header's fields. */
export function tarball(entries) {
  const blocks = Object.entries(entries).flatMap(([path, content]) => {
    const body = Buffer.from(typeof content === "string" ? content : "");
    const fields = typeof content === "string" ? { type: "File" } : content;
    const header = new Header({ path, size: body.length, mode: 0o644, mtime: new Date(0), ...fields });
    header.encode();
    return [header.block, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

/** The static files of a Helm repository, with a handler that serves them. */
export function chartRepositoryFiles() {
  const chartRepository = {
    entries: {},
    archives: new Map(),
    publish(name, version, files = {}, listed = {}) {
      const all = { "Chart.yaml": stringify({ apiVersion: "v2", name, version }), ...files };
      const archive = tarball(Object.fromEntries(Object.entries(all).map(([path, text]) => [`${name}/${path}`, text])));
      const digest = createHash("sha256").update(archive).digest("hex");
      chartRepository.archives.set(`${name}-${version}.tgz`, archive);
      const others = (chartRepository.entries[name] ?? []).filter((release) => release.version !== version);
      chartRepository.entries[name] = [
        ...others,
        { name, version, digest, urls: [`${name}-${version}.tgz`], ...listed },
      ];
      return digest;
    },
    handler(request, response) {
      const name = request.url.split("/").pop();
      const index = stringify({ apiVersion: "v1", entries: chartRepository.entries }, { indentSeq: false });
      const body = name === "index.yaml" ? index : chartRepository.archives.get(name);
      if (!body) return response.writeHead(404).end();
      const ETag = `"${createHash("sha1").update(body).digest("hex")}"`;
      if (request.headers["if-none-match"] === ETag) return response.writeHead(304).end();
      response.writeHead(200, { ETag }).end(body);
    },
  };
  return chartRepository;
}
