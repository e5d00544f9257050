import { errorCode } from "../../../api/problem.ts";
import { ServerRefusal } from "../../../channel/backoff.ts";
import { failureOf, HttpClient } from "../../../channel/network/http-client.ts";
import { readBody } from "../../../channel/network/read.ts";
import type { Clock } from "../../../kube/clock.ts";
import { unlessAborted } from "../../../kube/concurrency.ts";
import type { ReceiverRequest } from "./request.ts";

export const answerMilliseconds = 10_000;

export interface SendFailure {
  /** Names the host. It has neither the rest of the URL nor any text that the receiver sent. */
  readonly message: string;
  /** `content`: this request is malformed. `target`: what it is addressed to is at fault. `receiver`: any would fail. */
  readonly fault: "content" | "target" | "receiver";
  /** The milliseconds that the receiver asked for. */
  readonly retryAfter?: number | undefined;
}

/** Posts once, and follows no redirect. Undefined means that the receiver accepted it. */
export async function post(
  request: ReceiverRequest,
  caCerts: string | undefined,
  clock: Clock,
): Promise<SendFailure | undefined> {
  // A client of its own, since one that reuses a connection may send a request twice.
  const client = new HttpClient(request.url, { credentials: {}, caCerts });
  const timeout = new AbortController();
  const cancel = clock.after(answerMilliseconds, () => timeout.abort());
  const failure = await unlessAborted(exchange(client, request), timeout.signal).catch(
    (error: unknown): SendFailure => ({
      fault: "receiver",
      message: timeout.signal.aborted ? `no answer within ${answerMilliseconds / 1000} s` : describeError(error),
    }),
  );
  cancel();
  client.close();
  return failure && { ...failure, message: `${request.url.host}: ${failure.message}` };
}

async function exchange(client: HttpClient, request: ReceiverRequest): Promise<SendFailure | undefined> {
  const { url, headers, body, alreadyDone } = request;
  const common = { "User-Agent": "fleetsync", "Content-Type": "application/json" };
  const response = await client.send(url, { ...common, ...headers }, Buffer.from(body));
  const { statusCode: status = 0 } = response;
  const text = status === 400 && alreadyDone ? await readBody(response, "its answer", 64 * 1024, status) : undefined;
  response.destroy();
  if ((status >= 200 && status < 300) || (alreadyDone && text?.includes(alreadyDone))) return undefined;
  if (status >= 300 && status < 400)
    return { fault: "target", message: `it redirects (HTTP ${status}), which is not followed; use its final URL` };
  if ([400, 413, 422].includes(status)) return { fault: "content", message: `it refused the content (HTTP ${status})` };
  const failure = failureOf(response);
  if (!(failure instanceof ServerRefusal)) return { fault: "target", message: failure.message };
  return { fault: "receiver", message: failure.message, retryAfter: failure.retryAfter };
}

/** By its code alone: an error's message may quote a certificate, or whatever answered in the place of HTTP. */
function describeError(error: unknown): string {
  const code = errorCode(error) ?? errorCode(error instanceof Error ? error.cause : undefined);
  if (!code) return "the request failed";
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(code);
  return `the request failed (${code})${isUntrusted ? "; put its authority in the key caCerts of the Secret" : ""}`;
}
