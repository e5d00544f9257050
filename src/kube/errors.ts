import { isRecord } from "../api/object.ts";
import { truncate } from "../api/text.ts";

export interface StatusDetails {
  kind?: string;
  name?: string;
  causes?: { reason?: string; message?: string; field?: string }[];
}

/** An error response from the API server. */
export class ApiError extends Error {
  readonly status: number;
  readonly reason: string;
  readonly details: StatusDetails;
  /** What the response itself said, if anything: a Status object's message, or the start of a plain-text body. */
  readonly responseText: string | undefined;

  constructor(status: number, body: unknown) {
    const answer = isRecord(body) ? body : {};
    const stated = typeof answer.message === "string" ? answer.message : undefined;
    const text = typeof body === "string" ? truncate(body.replace(/\s+/g, " ").trim(), 200) : undefined;
    super(stated ?? `the API server answered ${status}${text === undefined ? "" : `: ${text}`}`);
    this.responseText = stated ?? text;
    this.name = "ApiError";
    this.status = status;
    this.reason = typeof answer.reason === "string" ? answer.reason : "";
    this.details = isRecord(answer.details) ? answer.details : {};
  }
}

/** No answer came, so a write may or may not have happened. */
export class ConnectionError extends Error {
  override name = "ConnectionError";
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `.catch()`: turns "not found" into undefined and lets every other failure through. */
export function ignoreNotFound(error: unknown): undefined {
  if (hasStatus(error, 404)) return undefined;
  throw error;
}

/** Whether a message quotes the API server rejecting an object as malformed. For a bad apply patch, its wording is the only sign. */
export function quotesMalformedObject(message: string): boolean {
  return / is invalid|typed patch/.test(message);
}

/**
 * For a preview: which right its own user lacks, if a message quotes such a refusal. One that `account` met does not
 * count, as the sync will meet it too. Only the wording tells authorization from admission, since both answer 403.
 */
export function missingRightIn(message: string, account?: string): string | undefined {
  const [, user, verb, resource] = /is forbidden: User "([^"]*)" cannot (\w+) resource "([^"]+)"/.exec(message) ?? [];
  if (user !== undefined) return user === account ? undefined : `the plan's account may not ${verb} ${resource}`;
  const granter = /is forbidden: user "([^"]*)" .* is attempting to grant RBAC permissions/.exec(message)?.[1];
  return granter !== undefined && granter !== account ? "the plan's account may not grant these rights" : undefined;
}
