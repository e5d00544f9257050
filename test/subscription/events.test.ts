import { expect, test } from "vitest";
import { createLogger } from "../../src/kube/log.ts";
import { recordStatusChange } from "../../src/subscription/status/events.ts";

const status = (reason, { revision = "aaa", changedIn = "aaa", objects = 1, health = "Healthy", ...rest } = {}) => ({
  revision,
  lastChange: { revision: changedIn },
  conditions: [
    { type: "Ready", status: reason === "Applied" ? "True" : "False", reason, message: `${objects} from ${revision}` },
    { type: "Healthy", status: health === "Healthy" ? "True" : "False", reason: health, message: "" },
  ],
  ...rest,
});
const applied = status("Applied");
const unhealthy = status("Applied", { health: "Failed" });
const held = { heldDeletions: { count: 1 } };

test.each([
  ["a first sync", {}, applied, ["Normal Applied"]],
  [
    "a commit that changes objects",
    applied,
    status("Applied", { revision: "bbb", changedIn: "bbb" }),
    ["Normal Applied"],
  ],
  ["a commit that changes none", applied, status("Applied", { revision: "bbb" }), []],
  ["such a commit, with other news", applied, status("Applied", { revision: "bbb", objects: 2 }), ["Normal Applied"]],
  [
    "such a commit, which ends a failure",
    status("RenderFailed"),
    status("Applied", { revision: "bbb" }),
    ["Normal Applied"],
  ],
  ["a failure", applied, status("RenderFailed"), ["Warning RenderFailed"]],
  ["a workload's failure", applied, unhealthy, ["Warning Unhealthy"]],
  ["its end", unhealthy, applied, ["Normal TroubleEnded"]],
  ["a pause during it", unhealthy, status("Paused"), ["Normal Paused"]],
  ["held deletions", applied, status("DeletionsHeld", held), ["Warning DeletionsHeld"]],
  ["the same behind a failure", applied, status("ApplyFailed", held), ["Warning ApplyFailed", "Warning DeletionsHeld"]],
])("the Events of %s", (_name, before, after, expected) => {
  const recorded = [];
  const events = { record: (_subject, type, reason) => recorded.push(`${type} ${reason}`) };
  const change = { before, after, held: after.heldDeletions && { why: "that is everything" } };
  recordStatusChange({ events, log: createLogger("silent") }, { metadata: { name: "app" } }, change);
  expect(recorded).toEqual(expected);
});
