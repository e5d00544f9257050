import type { KubeObject } from "../../api/object.ts";
import type { LiveObject } from "../live/live-object.ts";

/** What a write is conditional on. `object` is present when it was read from the server rather than the cache. */
export interface Observation {
  readonly live: LiveObject | undefined;
  readonly object?: KubeObject;
}
