import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { checkServerIdentity, type SecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { HttpsProxyAgent } from "https-proxy-agent";
import { errorCode } from "../../api/problem.ts";
import { proxyInEnvironment } from "../../kube/proxy.ts";
import { parseRetryAfter } from "../../kube/retry-after.ts";
import { type Access, authorizationIn } from "../access.ts";
import { ServerRefusal } from "../backoff.ts";
import { idleTimeoutError, networkLimits, requestTimeoutError } from "./limits.ts";
import { explainTlsFailure, secureContextOf } from "./tls.ts";

type Options = https.RequestOptions & { secureContext?: SecureContext };

/** HTTP over connections that belong to one source alone. Credentials go to the origin of the source's URL and nowhere else. */
export class HttpClient {
  readonly #source: URL;
  readonly #access: Access;
  readonly #agents = new Map<string, http.Agent>();
  readonly #contexts = new Map<boolean, SecureContext>();
  readonly #requests = new Set<ClientRequest>();
  readonly #closing = new AbortController();

  constructor(source: URL, access: Access) {
    this.#source = source;
    this.#access = access;
  }

  /** Follows redirects, and also says where they led. */
  async get(
    start: URL,
    headers: OutgoingHttpHeaders = {},
    method: "GET" | "HEAD" = "GET",
  ): Promise<{ url: URL; response: IncomingMessage }> {
    for (let url = start, redirects = 0; ; redirects++) {
      const response = await this.send(url, headers, undefined, method);
      const { location } = response.headers;
      if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0)) return { url, response };
      response.destroy();
      const next = new URL(location, url);
      if (redirects === networkLimits.redirects) throw new Error("it redirects too many times");
      if (next.protocol !== "https:" && next.protocol !== url.protocol) throw new Error("it redirects away from HTTPS");
      url = next;
    }
  }

  /** A POST if there is a payload, else a GET. It must be safe to repeat. */
  async send(
    url: URL,
    headers: OutgoingHttpHeaders,
    payload?: Buffer,
    method = payload ? "POST" : "GET",
  ): Promise<IncomingMessage> {
    this.#closing.signal.throwIfAborted();
    const options = { ...this.#optionsFor(url, headers), method };
    return new Promise((resolve, reject) => {
      let answer: IncomingMessage | undefined;
      const request = (options.protocol === "https:" ? https : http).request(options, (response) => {
        answer = response;
        clearTimeout(responseTimer);
        resolve(response);
      });
      const settle = (): void => {
        clearTimeout(responseTimer);
        clearTimeout(deadline);
        this.#requests.delete(request);
      };
      // A request that still waits for a proxy's tunnel has no socket, and so neither times out nor reports its end.
      const giveUp = (error: Error): void => {
        (answer ?? request).destroy(error);
        settle();
        reject(error);
      };
      const responseTimer = setTimeout(() => giveUp(idleTimeoutError()), networkLimits.idleMilliseconds);
      const deadline = setTimeout(() => giveUp(requestTimeoutError()), networkLimits.requestMilliseconds);
      this.#requests.add(request);
      request.setTimeout(networkLimits.idleMilliseconds, () => giveUp(idleTimeoutError()));
      request.on("close", settle).on("error", (error) => {
        settle();
        const wasStale = !answer && request.reusedSocket && errorCode(error) === "ECONNRESET";
        if (wasStale) resolve(this.send(url, headers, payload, method));
        else reject(explainTlsFailure(error));
      });
      request.end(payload);
    });
  }

  close(): void {
    this.#closing.abort(new Error("the Channel is no longer in use"));
    for (const request of this.#requests) request.destroy(this.#closing.signal.reason);
    for (const agent of this.#agents.values()) agent.destroy();
  }

  /** A caller's own `Authorization`, such as a token, takes the place of the source's and stays with the same origin. */
  #optionsFor(url: URL, { Authorization: own, ...given }: OutgoingHttpHeaders): Options {
    const source = this.#source;
    const isUpgrade = url.protocol === "https:" && !url.port && !source.port && url.hostname === source.hostname;
    const isSourceOrigin = url.origin === source.origin || isUpgrade;
    const authorization = isSourceOrigin && (own ?? this.#access.credentials.authorization ?? authorizationIn(source));
    const headers = { "User-Agent": "fleetsync", ...given, ...(authorization && { Authorization: authorization }) };
    const proxy = proxyFor(url);
    const target = endpointOf(url);

    if (url.protocol === "https:") {
      // Through a tunnel, Node would check a server that is named by its IP address against "localhost".
      const tls: Options = {
        secureContext: this.#context(isSourceOrigin),
        rejectUnauthorized: !this.#access.insecureSkipVerify,
        checkServerIdentity: (_host, certificate) => checkServerIdentity(target.hostname ?? "", certificate),
      };
      return { ...target, ...tls, headers, agent: this.#agent(`tls ${isSourceOrigin}`, "https:", proxy) };
    }
    if (!proxy) return { ...target, headers, agent: this.#agent("plain", "http:") };
    const login = authorizationIn(proxy);
    return {
      ...endpointOf(proxy),
      path: url.origin + url.pathname + url.search,
      headers: { ...headers, Host: url.host, ...(login && { "Proxy-Authorization": login }) },
      agent: this.#agent("proxy", proxy.protocol),
    };
  }

  #context(isSourceOrigin: boolean): SecureContext {
    const { caCerts, credentials } = this.#access;
    const context =
      this.#contexts.get(isSourceOrigin) ??
      secureContextOf(caCerts, isSourceOrigin ? credentials.clientCertificate : undefined);
    this.#contexts.set(isSourceOrigin, context);
    return context;
  }

  #agent(purpose: string, protocol: string, tunnel?: URL): http.Agent {
    const key = `${purpose} ${protocol} ${tunnel}`;
    const agent =
      this.#agents.get(key) ??
      (tunnel
        ? new HttpsProxyAgent(tunnel, { keepAlive: true, signal: this.#closing.signal })
        : new (protocol === "https:" ? https : http).Agent({ keepAlive: true }));
    this.#agents.set(key, agent);
    return agent;
  }
}

/** Leaves out the URL's user name and password, which Node would send by itself. */
function endpointOf(url: URL): Pick<Options, "protocol" | "hostname" | "port" | "path"> {
  const { protocol, hostname, port, path } = urlToHttpOptions(new URL(url.origin + url.pathname + url.search));
  return { protocol, hostname, port, path };
}

function proxyFor(url: URL): URL | undefined {
  const text = proxyInEnvironment(url);
  if (!text) return undefined;
  const proxy = URL.canParse(text) ? new URL(text) : undefined;
  if (proxy?.protocol === "http:" || proxy?.protocol === "https:") return proxy;
  throw new Error("HTTP_PROXY and HTTPS_PROXY must be http:// or https:// URLs");
}

const statusMeanings: Record<number, string> = {
  401: "it needs credentials, or refused those given",
  403: "access is denied; check the credentials",
  404: "it is not there, or it needs credentials",
  407: "the proxy needs credentials, or refused those given",
  429: "it is asked too often",
};

export function failureOf({ statusCode: status = 0, headers }: IncomingMessage): Error {
  const retryAfter = parseRetryAfter(headers["retry-after"], Date.now());
  // GitHub limits rates with 403, and others announce maintenance with 503.
  const isRateLimit = status === 429 || ([403, 503].includes(status) && retryAfter !== undefined);
  const message = `${statusMeanings[isRateLimit && status === 403 ? 429 : status] ?? "the server failed"} (HTTP ${status})`;
  if (isRateLimit) return new ServerRefusal("rate", message, retryAfter);
  return status === 401 ? new ServerRefusal("login", message) : new Error(message);
}

/** The body of a successful answer. Any other answer throws, and so does one that is cut short. */
export async function* bodyOf(response: IncomingMessage, success = 200): AsyncGenerator<Buffer> {
  if (response.statusCode !== success) {
    response.destroy();
    throw failureOf(response);
  }
  try {
    yield* response;
  } catch (error) {
    throw errorCode(error) === "ECONNRESET" ? new Error("the connection was cut short") : error;
  }
}
