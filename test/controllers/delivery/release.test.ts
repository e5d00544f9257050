import { afterEach, expect, test, vi } from "vitest";
import { DeliveryApplier } from "../../../src/controllers/delivery/applier.ts";
import { DeliveryReceiver } from "../../../src/controllers/delivery/receiver.ts";
import { manualClock } from "../../support/manual-clock.ts";

const charts = [{ release: "shop/web", isUpgrade: false }];
const spec = { subscription: "shop/app", state: "Released", sequence: 2, digest: "d", gate: {} };
const { signal } = new AbortController();

afterEach(() => vi.restoreAllMocks());

/** The inventory has `recorded` until the first release discards it. */
function receiverWith(recorded) {
  vi.spyOn(DeliveryApplier.prototype, "release")
    .mockResolvedValueOnce({ status: { isDone: true, charts: recorded } })
    .mockResolvedValue({ status: { isDone: true } });
  const options = { spoke: { clock: manualClock(), client: { restores: { count: 0 } } }, onSpec() {} };
  return new DeliveryReceiver(options, { async deleteBundles() {} }, undefined, { spec, keys: [] });
}

test("a released Delivery goes on reporting its charts, so that works do not install them again", async () => {
  const receiver = receiverWith(charts);
  await receiver.reconcile(undefined, signal);
  await receiver.reconcile(undefined, signal);
  expect(receiver.status).toEqual({ isDone: true, charts, sequence: 2, digest: "d" });
});

test("an agent that stopped between a release and its report takes the charts from the report before", async () => {
  const receiver = receiverWith(undefined);
  receiver.status = { sequence: 1, digest: "d", charts };
  await receiver.reconcile(undefined, signal);
  expect(receiver.status).toEqual({ isDone: true, charts, sequence: 2, digest: "d" });
});
