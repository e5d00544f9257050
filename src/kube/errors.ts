import { isRecord } from "../api/object.ts";
import { truncate } from "../api/text.ts";

export interface StatusDetails {
  kind?: string;
  name?: string;
  causes?: { reason?: string; message?: string; field?: string }[];
}

/** The API server answered, and the answer was no. */
export class ApiError extends Error {
  readonly status: number;
  readonly reason: string;
  readonly details: StatusDetails;

  constructor(status: number, body: unknown) {
    const answer = isRecord(body) ? body : {};
    const fallback = `the API server answered ${status}${typeof body === "string" ? `: ${truncate(body.replace(/\s+/g, " ").trim(), 200)}` : ""}`;
    super(typeof answer.message === "string" ? answer.message : fallback);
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
