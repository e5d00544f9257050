import { setMaxListeners } from "node:events";
import { finished } from "node:stream/promises";
import { toJson } from "../api/json.ts";
import { messageOf, Problem } from "../api/problem.ts";
import { backoffDelay, type Clock, sleep, systemClock } from "./clock.ts";
import { Semaphore, unlessAborted } from "./concurrency.ts";
import { type Authentication, KubeconfigCredentials } from "./credentials.ts";
import { ApiError, ConnectionError } from "./errors.ts";
import type { ClusterAccess } from "./kubeconfig.ts";
import type { Metrics } from "./metrics.ts";
import { proxyOf, type Tunnel, tunnelThrough } from "./proxy.ts";
import { parseRetryAfter } from "./retry-after.ts";
import { ConnectionPool } from "./transport/connection-pool.ts";
import { type HttpResponse, StaleConnection } from "./transport/exchange.ts";

export interface ApiRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  signal?: AbortSignal;
}

/** Whether this process may write at this very moment. */
export type Fence = () => boolean;

export interface ConnectionOptions {
  /** Milliseconds that one attempt may take, from connecting to the last byte. */
  deadline?: number;
  clock?: Clock;
  metrics?: Metrics;
  fence?: Fence;
}

const apiRequests = {
  name: "fleetsync_api_requests_total",
  help: "Requests to API servers, by the status of the answer, or none.",
  labels: ["method", "code"],
} as const;

/** Longer than the server's own 34 s timeout for a write, so that a hung webhook fails one object and not the sync. */
const defaultDeadline = 40_000;
const requestsInFlight = 64;
const attempts = 8;
/** Every connection in a pool may have been closed while it was idle. */
const triesToSend = 2 * requestsInFlight;
const commonHeaders = { "User-Agent": "fleetsync", Accept: "application/json" };
const cutShort = "the answer was cut short";
const throttledBackoff = { first: 250, longest: 30_000 };

/** HTTP to one API server, with a deadline on every request and retries when throttled. */
export class Connection {
  readonly server: string;
  readonly #credentials: KubeconfigCredentials;
  readonly #proxyUrl: string | undefined;
  readonly #deadline: number;
  readonly #clock: Clock;
  readonly #fence: Fence | undefined;
  readonly #metrics: Metrics | undefined;
  readonly #slots = new Semaphore(requestsInFlight);
  readonly #closed = sharedController();
  /** Aborts, and is replaced, when the sockets that are open can no longer be trusted. */
  #reconnecting = sharedController();
  #pool: ConnectionPool | undefined;
  #tunnel: Tunnel | undefined;

  constructor(access: ClusterAccess, options: ConnectionOptions = {}) {
    this.server = access.cluster.server;
    this.#credentials = new KubeconfigCredentials(access);
    this.#proxyUrl = proxyOf(access);
    this.#deadline = options.deadline ?? defaultDeadline;
    this.#clock = options.clock ?? systemClock;
    this.#metrics = options.metrics;
    this.#fence = options.fence;
  }

  /** Sends a request and parses the answer. */
  json<T>(request: ApiRequest): Promise<T> {
    return this.#withRetries(request, () =>
      this.#slots.run(async () => {
        // A person who logs in takes longer than a request may.
        if (this.#credentials.mayPrompt) await this.#credentials.current();
        const deadline = this.#startDeadline(this.#deadline, request.signal);
        try {
          return (await readBody(await this.#open(request, deadline.signal))) as T;
        } catch (error) {
          // A probe gives up before our deadline, and so would try the same dead connection every time.
          if (request.signal?.reason?.name === "TimeoutError") this.#retirePool();
          throw this.#asConnectionError(error, deadline.signal);
        } finally {
          deadline.clear();
        }
      }),
    );
  }

  /** Yields the lines of a streamed response. It fails when nothing arrives for `idleTimeout` milliseconds. */
  async *lines(request: ApiRequest, idleTimeout: number): AsyncGenerator<string> {
    const deadline = this.#startDeadline(idleTimeout, request.signal, this.#reconnecting.signal);
    try {
      const response = await this.#withRetries(request, () => this.#open(request, deadline.signal));
      let partial = "";
      for await (const chunk of response.body.setEncoding("utf8")) {
        deadline.extend();
        const lines = (chunk as string).split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop() as string;
        yield* lines;
      }
      if (response.wasCut?.()) throw new Error(cutShort);
    } catch (error) {
      throw this.#asConnectionError(error, deadline.signal);
    } finally {
      deadline.clear();
    }
  }

  /** Aborts when the connection is closed. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  close(): void {
    this.#closed.abort();
    this.#pool?.close();
    this.#credentials.close();
  }

  /** Repeats a request only where the server cannot have acted on it. */
  async #withRetries<T>(request: ApiRequest, attempt: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof ApiError) || failures === attempts || request.signal?.aborted) throw error;
        if (error.status === 401 && failures === 1) {
          this.#credentials.expire();
        } else if (error instanceof Throttled) {
          const delay = error.retryAfter ?? backoffDelay(throttledBackoff, failures);
          await sleep(this.#clock, Math.min(delay, throttledBackoff.longest), this.#closed.signal);
        } else {
          throw error;
        }
      }
    }
  }

  async #open(request: ApiRequest, signal: AbortSignal): Promise<HttpResponse> {
    const { method } = request;
    const response = await this.#send(request, signal).catch((error: unknown) => {
      if (!request.signal?.aborted) this.#metrics?.count(apiRequests, { method, code: "none" });
      throw error;
    });
    const { status } = response;
    this.#metrics?.count(apiRequests, { method, code: String(status) });
    if (status < 300) return response;
    const body = await readBody(response).catch(() => undefined);
    const retryAfter = parseRetryAfter(response.headers["retry-after"], this.#clock.now());
    const throttled = status === 429 || (status === 503 && retryAfter !== undefined);
    throw throttled ? new Throttled(status, body, retryAfter) : new ApiError(status, body);
  }

  async #send(request: ApiRequest, signal: AbortSignal): Promise<HttpResponse> {
    const { method, body } = request;
    const path = request.path + queryString(request.query);
    const payload = body === undefined ? undefined : toJson(body);
    const content = payload && { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(payload) };
    if (this.#proxyUrl) this.#tunnel ??= await tunnelThrough(this.#proxyUrl, this.#closed.signal);
    for (let tries = 0; tries < triesToSend; tries++) {
      const authentication = await unlessAborted(this.#credentials.current(), signal);
      signal.throwIfAborted();
      // After every wait for a slot, a token, a connection or a retry, any of which may outlast the Lease.
      if (method !== "GET" && this.#fence?.() === false) throw new Error("this replica no longer leads");
      const pool = this.#poolFor(authentication);
      const headers = { ...commonHeaders, ...content, ...authentication.headers, ...request.headers };
      try {
        const response = pool.send({ method, path, headers, payload, signal });
        if (response) return await response;
        await pool.connect(signal);
      } catch (error) {
        if (!(error instanceof StaleConnection)) throw error;
      }
    }
    throw new Error("the server closes each connection before it answers");
  }

  #poolFor(authentication: Authentication): ConnectionPool {
    if (this.#pool?.serves(authentication)) return this.#pool;
    this.#pool?.retire();
    this.#pool = new ConnectionPool(this.server, this.#tunnel, authentication);
    return this.#pool;
  }

  #retirePool(): void {
    this.#pool?.retire();
    this.#pool = undefined;
  }

  #startDeadline(milliseconds: number, ...others: (AbortSignal | undefined)[]): Deadline {
    // A watch that is throttled listens to it once for each attempt.
    const controller = sharedController();
    const reconnecting = this.#reconnecting;
    const stop = (): void => {
      const isReconnecting = others.includes(reconnecting.signal) && reconnecting.signal.aborted;
      controller.abort(isReconnecting ? reconnecting.signal.reason : new Error("the request was cancelled"));
    };
    const expire = (): void => {
      controller.abort(new Error(`no answer within ${milliseconds / 1000} s`));
      if (reconnecting === this.#reconnecting) this.#reconnect();
    };
    const signals = [this.#closed.signal, ...others].filter((signal) => signal !== undefined);
    for (const signal of signals) {
      if (signal.aborted) stop();
      signal.addEventListener("abort", stop);
    }
    let cancel = this.#clock.after(milliseconds, expire);
    return {
      signal: controller.signal,
      extend: () => {
        cancel();
        cancel = this.#clock.after(milliseconds, expire);
      },
      clear: () => {
        cancel();
        for (const signal of signals) signal.removeEventListener("abort", stop);
      },
    };
  }

  /** When one socket stalls the others usually have too, and each would take a whole deadline to notice. */
  #reconnect(): void {
    this.#retirePool();
    this.#reconnecting.abort(new Error("reconnecting, since another request got no answer"));
    this.#reconnecting = sharedController();
  }

  #asConnectionError(error: unknown, deadline: AbortSignal): Error {
    if (error instanceof ApiError || error instanceof Problem) return error;
    const cause = deadline.aborted ? deadline.reason : error;
    return new ConnectionError(`cannot reach the API server at ${this.server}: ${messageOf(cause)}`, { cause });
  }
}

function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

interface Deadline {
  readonly signal: AbortSignal;
  extend(): void;
  clear(): void;
}

class Throttled extends ApiError {
  readonly retryAfter: number | undefined;

  constructor(status: number, body: unknown, retryAfter: number | undefined) {
    super(status, body);
    this.retryAfter = retryAfter;
  }
}

function queryString(query: ApiRequest["query"]): string {
  const pairs = Object.entries(query ?? {}).filter(([, value]) => value !== undefined && value !== "");
  return pairs.length > 0
    ? `?${pairs.map(([key, value]) => `${key}=${encodeURIComponent(`${value}`)}`).join("&")}`
    : "";
}

async function readBody({ status, headers, body, wasCut }: HttpResponse): Promise<unknown> {
  const chunks: Buffer[] = [];
  await finished(
    body.on("data", (chunk) => chunks.push(chunk)),
    { writable: false },
  );
  const text = Buffer.concat(chunks).toString();
  const isPlainTextError = status >= 300 && !headers["content-type"]?.includes("json");
  if (isPlainTextError) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(wasCut?.() ? cutShort : "the answer is not JSON");
  }
}
