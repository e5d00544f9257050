import type { Controller } from "./wiring.ts";

/** A process pays only for the code of the controllers that it runs. */
export function loadedOnStart(load: () => Promise<Controller[]>): Controller {
  let loading: Promise<Controller[]> | undefined;
  return {
    async start() {
      loading = load();
      await Promise.all((await loading).map((controller) => controller.start()));
    },
    async stop() {
      const controllers = (await loading?.catch(() => undefined)) ?? [];
      await Promise.all(controllers.map((controller) => controller.stop()));
    },
  };
}
