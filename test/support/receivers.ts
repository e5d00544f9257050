import { createHmac } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { expect } from "vitest";
import { notifiers } from "../../src/api/notifier.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";
import { eventually } from "./eventually.ts";

const signingKey = Buffer.from("a signing key for these tests");
export const signingSecret = `whsec_${signingKey.toString("base64")}`;
export const token = "token-for-these-tests";
/** The part of each receiver's URL that would be secret. */
export const secretPath = "T0/B0/s3cr3t";

const isText = (text, longest) => typeof text === "string" && text.length > 0 && text.length <= longest;

/** Each service's rules, from its documentation. They return its answer, as a status and a body. */
const services = {
  Webhook({ headers, text }) {
    const { "webhook-id": id, "webhook-timestamp": seconds, "webhook-signature": signatures = "" } = headers;
    const expected = createHmac("sha256", signingKey).update([id, seconds, text].join(".")).digest("base64");
    const isFresh = Math.abs(Date.now() / 1000 - Number(seconds)) < 300;
    return [isFresh && signatures.split(" ").includes(`v1,${expected}`) ? 204 : 401];
  },
  Slack({ body: { text, blocks = [] } }) {
    if (!text && blocks.length === 0) return [400, "no_text"];
    const isValid = blocks.length <= 50 && blocks.every((block) => isText(block.text?.text, 3000));
    return isValid ? [200, "ok"] : [400, "invalid_blocks"];
  },
  Teams({ body, text }) {
    if (Buffer.byteLength(text) > 28_000) return [413];
    const isCard = ({ contentType, content }) =>
      contentType === "application/vnd.microsoft.card.adaptive" && content.type === "AdaptiveCard" && content.version;
    return [body.type === "message" && body.attachments?.every(isCard) ? 202 : 400];
  },
  GitHub({ path, headers, body: { state, description = "" } }) {
    if (!headers["user-agent"]) return [403];
    if (headers.authorization !== `Bearer ${token}`) return [401];
    if (!/^\/api\/v3\/repos\/[^/]+\/[^/]+\/statuses\/[0-9a-f]{40}$/.test(path)) return [404];
    const isValid = description.length <= 140 && !/[\u{10000}-\u{10ffff}]/u.test(description);
    return [isValid && ["error", "failure", "pending", "success"].includes(state) ? 201 : 422, "{}"];
  },
  GitLab({ path, headers, body: { state, name, description = "" } }, accepted) {
    if (headers.authorization !== `Bearer ${token}`) return [401];
    if (!/^\/api\/v4\/projects\/[^/]+\/statuses\/[0-9a-f]{40}$/.test(path)) return [404];
    const isValid = description.length <= 255 && isText(name, 255);
    if (!isValid || !["pending", "running", "success", "failed", "canceled", "skipped"].includes(state)) return [400];
    const last = accepted.findLast((each) => each.path === path && each.body.name === name);
    if (state === "pending" && last?.body.state === "pending")
      return [400, JSON.stringify({ message: "Cannot transition status via :enqueue from :pending" })];
    return [201, "{}"];
  },
};

/**
 * A stand-in for a service, on loopback. `requests` has every request, and `accepted` those that it took. Setting
 * `intercept` to a function that returns true answers in the service's place.
 */
export async function startReceiver(type = "Webhook", tls = undefined) {
  const handle = async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const seen = { path: request.url, headers: request.headers, text, body: JSON.parse(text) };
    receiver.requests.push(seen);
    if (await receiver.intercept?.(response, seen)) return;
    const isJson = request.method === "POST" && request.headers["content-type"] === "application/json";
    const [status, body] = isJson ? services[type](seen, receiver.accepted) : [415];
    if (status < 300) receiver.accepted.push(seen);
    response.writeHead(status).end(body);
  };
  const server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  const host = `127.0.0.1:${await listenOnLoopback(server)}`;
  const origin = `${tls ? "https" : "http"}://${host}`;
  const receiver = {
    type,
    host,
    origin,
    /** What its Notifier's Secret holds. */
    secret: type.startsWith("Git") ? { url: origin, token } : { url: `${origin}/${secretPath}`, signingSecret },
    requests: [],
    accepted: [],
    intercept: undefined,
    /** The webhook's events, in order, about the objects of this name. */
    events: (name) => receiver.accepted.flatMap(({ body }) => (body.data.name === name ? body.type : [])),
    /** Waits until exactly these have arrived, and returns the last one's data. */
    async hears(name, ...events) {
      await eventually(() => expect(receiver.events(name)).toEqual(events));
      return receiver.accepted.findLast(({ body }) => body.data.name === name)?.body.data;
    },
    stop: () => server.close().closeAllConnections(),
  };
  return receiver;
}

/** A Notifier for a receiver, with its Secret. */
export const notifierFor = ({ type, secret }, namespace, { name = "alerts", ...spec } = {}) => [
  { apiVersion: "v1", kind: "Secret", metadata: { namespace, name }, stringData: secret },
  {
    apiVersion: "fleetsync.io/v1",
    kind: "Notifier",
    metadata: { namespace, name },
    spec: { type, secretRef: { name }, ...spec },
  },
];

/** Waits until a Notifier's status answers its spec and matches, and returns it with its condition's fields. */
export const notifierStatus = (client, namespace, expected = { reason: "Watching", pending: 0 }, name = "alerts") =>
  eventually(async () => {
    const { metadata, status } = await client.get(notifiers, { namespace, name });
    const flat = { ...status?.conditions[0], ...status };
    expect(flat, flat.message).toMatchObject({ ...expected, observedGeneration: metadata.generation });
    return flat;
  });
