import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { ConnectionOptions } from "node:tls";

/** Where a server is, and how it is verified. */
export interface Endpoint {
  readonly url: URL;
  readonly options: ConnectionOptions;
}

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly payload: string | undefined;
  readonly signal: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
  /** To be asked once the body has ended. Over HTTP/2, one that loses its connection ends without an error. */
  wasCut?(): boolean;
}

/** The request met a connection that was closing. That says nothing of the server's health, so it may go again. */
export class StaleConnection extends Error {}

/** The server may have acted on a request that a closing connection lost, and only a POST does harm when repeated. */
export function mayRepeat({ method }: HttpRequest): boolean {
  return method !== "POST";
}
