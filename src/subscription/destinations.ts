import type { Inventory } from "../apply/inventory/inventory.ts";
import type { Context } from "./context.ts";
import type { Destination } from "./destination.ts";
import type { FleetDestination } from "./fleet/destination.ts";
import { LocalDestination } from "./local/destination.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import type { DestinationName } from "./settings.ts";

/** One Subscription's destinations: the one that its placement names, and any that still has objects of it. */
export class Destinations {
  readonly #context: Context;
  readonly #runtime: SubscriptionRuntime;
  readonly local: LocalDestination;
  #fleet: FleetDestination | undefined;

  constructor(context: Context, runtime: SubscriptionRuntime) {
    this.#context = context;
    this.#runtime = runtime;
    this.local = new LocalDestination(context, runtime);
  }

  async get(name: DestinationName): Promise<Destination> {
    return name === "local" ? this.local : this.#getFleet();
  }

  /** Tells agents of a pause or a time window, whatever state the source is in. */
  async sendGate({ checkpoint }: Inventory, signal: AbortSignal): Promise<string[]> {
    return checkpoint.fleet ? (await this.#getFleet()).sendGate(signal) : [];
  }

  async #getFleet(): Promise<FleetDestination> {
    const [{ FleetDestination }, fleet] = await Promise.all([
      import("./fleet/destination.ts"),
      this.#context.fleet.get(),
    ]);
    this.#fleet ??= new FleetDestination(this.#context, this.#runtime, fleet);
    return this.#fleet;
  }

  /** Those that the inventory says have objects, apart from `chosen`. */
  inUse({ size, checkpoint }: Inventory, chosen?: DestinationName): Promise<Destination[]> {
    const names: DestinationName[] = [];
    if (size > 0) names.push("local");
    if (checkpoint.fleet) names.push("fleet");
    return Promise.all(names.filter((name) => name !== chosen).map((name) => this.get(name)));
  }

  /** Nothing can be written for now, and the time until the next delivery counts against no rollout's deadline. */
  suspend(): void {
    this.#fleet?.suspend();
  }

  /** Call when the hub's kinds have changed. Returns whether that could change the result. */
  forgetKinds(): boolean {
    return this.#fleet?.forgetKinds() ?? false;
  }

  stop(): void {
    this.#fleet?.stop();
  }
}
