import { type ClientHttp2Session, connect, constants } from "node:http2";
import type { TLSSocket } from "node:tls";
import { mebibyte } from "../../api/quantity.ts";
import { type HttpRequest, type HttpResponse, mayRepeat, StaleConnection } from "./exchange.ts";

/** One HTTP/2 connection, which carries many requests and watches at once. */
export class Http2Connection {
  /** Settles once the server has said how many requests it takes at a time. */
  readonly ready: Promise<void>;
  readonly #authority: string;
  readonly #socket: TLSSocket;
  readonly #session: ClientHttp2Session;
  #streams = 0;
  #hasAnswered = false;
  #isRetired = false;

  constructor(url: URL, socket: TLSSocket) {
    // Node's own would add the default port, and leave an IPv6 address without its brackets.
    this.#authority = url.host;
    this.#socket = socket;
    this.#session = connect(url.origin, {
      createConnection: () => socket,
      // The default windows of 64 KiB would make a distant server wait for us in the middle of each list.
      settings: { enablePush: false, initialWindowSize: 4 * mebibyte },
      // In MiB. Past its default of 10, Node would fail the writes that wait to be sent.
      maxSessionMemory: 1024,
      // Each warning is a header. Past its default of 128, Node would fail a write that the server has made.
      maxHeaderListPairs: 2000,
    });
    this.#session.once("connect", () => this.#session.destroyed || this.#session.setLocalWindowSize(256 * mebibyte));
    this.#session.on("goaway", () => this.retire());
    this.ready = new Promise((resolve, reject) => {
      this.#session.once("remoteSettings", () => resolve()).on("error", reject);
      this.#session.once("close", () => reject(new Error("the server closed the connection")));
    });
  }

  get isClosed(): boolean {
    return this.#socket.destroyed || this.#session.destroyed;
  }

  /** A request past the server's limit would wait for another to end, which a watch does only after minutes. */
  get hasRoom(): boolean {
    const limit = this.#session.remoteSettings.maxConcurrentStreams || 1;
    return !this.#isRetired && !this.isClosed && this.#streams < limit;
  }

  send(request: HttpRequest): Promise<HttpResponse> {
    const { method, path, headers, payload, signal } = request;
    const isReused = this.#hasAnswered;
    const target = { ":method": method, ":authority": this.#authority, ":path": path };
    const stream = this.#session.request({ ...target, ...headers }, { endStream: !payload });
    if (payload) stream.end(payload);
    if (this.#streams++ === 0) this.#socket.ref();
    return new Promise((resolve, reject) => {
      let isAnswered = false;
      let failure: Error | undefined;
      signal.addEventListener("abort", () => {
        // Any other code would tell the server of a fault of its own.
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy(signal.reason);
        reject(signal.reason);
      });
      stream.on("response", (received) => {
        this.#hasAnswered = isAnswered = true;
        const wasCut = (): boolean => Boolean(stream.rstCode);
        resolve({ status: received[":status"] ?? 0, headers: received, body: stream, wasCut });
      });
      stream.on("error", (error) => {
        failure = error;
      });
      stream.on("close", () => {
        this.#streams--;
        this.#rest();
        if (isAnswered) return;
        const isUnread = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
        const isStale = isUnread || (isReused && this.isClosed && mayRepeat(request));
        failure ??= new Error("the connection was closed");
        reject(isStale ? new StaleConnection(failure.message) : failure);
      });
    });
  }

  /** Takes no more requests, and closes when the last has ended. */
  retire(): void {
    this.#isRetired = true;
    this.#rest();
  }

  /** Not gracefully, for that waits on a server which may never answer. */
  close(): void {
    this.#socket.destroy();
  }

  #rest(): void {
    if (this.#streams > 0) return;
    if (this.#isRetired) this.close();
    else this.#socket.unref();
  }
}
