import { expect } from "vitest";
import { eventually } from "../../support/eventually.ts";

export const own = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [`fleetsync.io/${key}`, value]));

/** Options for a Subscription that is promoted from `upstream`. */
export const from = (upstream, path, settings = {}) => ({
  path,
  annotations: own({ "promote-from": upstream, ...settings }),
});

export const run = (app, command, ...args) => app.world.fleetsync(command, `${app.namespace}/${app.name}`, ...args);

export async function succeeds(app, ...args) {
  const { status, stdout, stderr } = await run(app, ...args);
  expect(status, stderr).toBe(0);
  return stdout;
}

export const promotion = async (app, expected) => (await app.status({ promotion: expected })).promotion;

/** Waits until a rollback could return to this revision. */
export const proven = (app, revision) =>
  eventually(async () => expect((await app.status()).history[0].revision).toContain(revision));
