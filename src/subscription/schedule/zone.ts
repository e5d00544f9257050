import { RecentlyUsed } from "../../api/collections.ts";

export const minute = 60_000;
const day = 24 * 60 * minute;

/** A formatter is slow to make, and every reconcile asks for its zone. */
const known = new RecentlyUsed<string, Zone>(64, () => 1);

/** An IANA time zone, by the rules that Node ships. */
export class Zone {
  readonly name: string;
  readonly #format: Intl.DateTimeFormat;

  private constructor(name: string) {
    this.name = name;
    this.#format = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
  }

  /** Undefined if there is no such zone. */
  static named(name: string): Zone | undefined {
    try {
      const zone = known.get(name) ?? new Zone(name);
      known.set(name, zone);
      return zone;
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      throw error;
    }
  }

  /** Minutes ahead of UTC. */
  offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT(\D)(\d\d):(\d\d)/.exec(this.#format.format(time)) ?? [];
    return (sign === "+" ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) || 0;
  }

  /** The first minute after `from`, up to and including `to`, with another offset. No zone shifts twice in a day. */
  nextShift(from: number, to: number): number | undefined {
    const offset = this.offsetAt(from);
    for (let before = from; before < to; before += day) {
      let after = Math.min(before + day, to);
      if (this.offsetAt(after) === offset) continue;
      while (after - before > minute) {
        const middle = before + Math.floor((after - before) / minute / 2) * minute;
        if (this.offsetAt(middle) === offset) before = middle;
        else after = middle;
      }
      return after;
    }
    return undefined;
  }
}
