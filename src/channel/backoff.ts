import { asProblem, messageOf, Problem } from "../api/problem.ts";
import { backoffDelay, type Clock } from "../kube/clock.ts";

/** A server's answer that asking again soon would make worse. */
export class ServerRefusal extends Error {
  readonly type: "login" | "rate";
  /** The milliseconds that the server asked for. */
  readonly retryAfter: number | undefined;

  constructor(type: "login" | "rate", message: string, retryAfter?: number) {
    super(message);
    this.type = type;
    this.retryAfter = retryAfter;
  }
}

const minute = 60_000;
const longestWait = 60 * minute;

function waitAfter({ type, retryAfter }: ServerRefusal, refusals: number): number {
  // Some hosts lock an account after five failed logins, so these waits grow steeply.
  if (type === "login") return Math.min(minute * 5 ** (refusals - 1), longestWait);
  return Math.min(retryAfter ?? backoffDelay({ first: minute, longest: longestWait }, refusals), longestWait);
}

/** After a refusal, fails requests with the same Problem until it is time to send another. */
export class RefusalBackoff {
  readonly #clock: Clock;
  #last: { type: ServerRefusal["type"]; problem: Problem; until: number; count: number } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async run<T>(request: () => Promise<T>): Promise<T> {
    const last = this.#last;
    if (last && last.until > this.#clock.now()) throw last.problem;
    try {
      const result = await request();
      if (this.#last === last) this.#last = undefined;
      return result;
    } catch (error) {
      const refusal = refusalIn(error);
      if (!refusal) throw error;
      const count = (last?.count ?? 0) + 1;
      const until = this.#clock.now() + waitAfter(refusal, count);
      const sooner = refusal.type === "login" ? ", or when the Channel's Secret changes or you run fleetsync sync" : "";
      const message = `${messageOf(error)}; the next attempt is after ${new Date(until).toISOString()}${sooner}`;
      const problem = new Problem(asProblem(error, "FetchFailed").reason, message, { cause: error });
      this.#last = { type: refusal.type, problem, until, count };
      throw problem;
    }
  }

  /** Lets one more login through. A server's own request to wait still holds. */
  allowLogin(): void {
    if (this.#last?.type === "login") this.#last = { ...this.#last, until: 0 };
  }
}

function refusalIn(error: unknown): ServerRefusal | undefined {
  if (error instanceof ServerRefusal) return error;
  return error instanceof Error ? refusalIn(error.cause) : undefined;
}
