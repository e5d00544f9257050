import { expect, test } from "vitest";
import { containerCommandOf } from "../../src/sandbox/runner/command.ts";

const volumes = [{ name: "bootstrap", secret: { secretName: "bootstrap", optional: true } }];

test.each([
  [{ command: ["sh", "-c", "true"] }, "it runs only"],
  [{ args: ["sandbox", "down"] }, "it runs only"],
  [{ args: ["curate", "--kubeconfig", "other"] }, "remove --kubeconfig"],
  [{ args: ["curate", "$(FLAG)"] }, "remove --kubeconfig"],
  [{ args: ["agent", "--bootstrap-kubeconfig", "/elsewhere/kubeconfig"] }, "a key of a mounted Secret"],
])("refuses %j", (container, message) => {
  expect(() => containerCommandOf(container, { volumes }, { FLAG: "--kubeconfig=other" })).toThrow(message);
});

test("passes on no port and none of Node's variables", () => {
  const container = {
    command: ["/bin/fleetsync"],
    args: ["agent", "--listen", ":80", "--cluster-name=$(CLUSTER_NAME)"],
  };
  expect(containerCommandOf(container, {}, { CLUSTER_NAME: "east", NODE_OPTIONS: "--no-warnings" })).toEqual({
    args: ["agent", "--cluster-name=east"],
    env: { CLUSTER_NAME: "east" },
    withheld: ["NODE_OPTIONS"],
  });
});
