import { expect, test } from "vitest";
import { binding, placement } from "../support/fleet-world.ts";
import { channel, claim, configMap, configMapFiles, crd, ocm, subscription, yaml } from "../support/manifests.ts";
import {
  allOf,
  app,
  canaries,
  clusters,
  everywhere,
  file,
  local,
  onBoth,
  placed,
  selfManaged,
  useRepositories,
  web,
} from "./repositories.ts";
import { cluster, rows, selecting, subscriptionSet, withLabels } from "./support.ts";

const { plan } = useRepositories();

test.each([
  ["no change", web, {}, []],
  [
    "objects",
    web,
    { "web/c0.yaml": null, "web/c1.yaml": yaml(configMap("c1", { a: "b" })), "web/n.yaml": yaml(configMap("n")) },
    ["web * delete c0", "web * change c1", "web * create n"].flatMap(onBoth),
  ],
  ["a guarded object", { ...web, "web/d.yaml": yaml(claim("d")) }, { "web/d.yaml": null }, onBoth("web * hold d")],
  [
    "a file that moves to another Subscription",
    { ...web, "hub/api.yaml": app("api", everywhere), "api/a.yaml": yaml(configMap("a")) },
    { "web/c0.yaml": null, "api/c0.yaml": yaml(configMap("c0")) },
    ["api * create c0", "web * keep c0"].flatMap(onBoth),
  ],
  [
    "an object that another Subscription keeps",
    { ...web, "hub/api.yaml": app("api", everywhere), "api/a.yaml": yaml(configMap("a")) },
    { "api/c0.yaml": yaml(configMap("c0")) },
    onBoth("api * fail c0"),
  ],
  [
    "an object that two Subscriptions would create",
    { ...web, "hub/api.yaml": app("api", everywhere), "api/a.yaml": yaml(configMap("a")) },
    { "api/n.yaml": yaml(configMap("n")), "web/n.yaml": yaml(configMap("n")) },
    ["api * fail n", "web * fail n"].flatMap(onBoth),
  ],
  [
    "the same, where one of them is a paused standby",
    {
      ...web,
      "hub/api.yaml": app("api", everywhere, { labels: { "subscription-pause": "true" } }),
      "api/a.yaml": yaml(configMap("a")),
    },
    { "api/n.yaml": yaml(configMap("n")), "web/n.yaml": yaml(configMap("n")) },
    ["api * create n", "web * create n"].flatMap(onBoth),
  ],
  [
    "a folder renamed with its git-path",
    web,
    { web: null, ...configMapFiles(3, "site"), "hub/web.yaml": app("web", everywhere, { path: "site" }) },
    ["self hub change web"],
  ],
  [
    "a relabelled cluster",
    canaries,
    { "hub/clusters.yaml": clusters({ tier: "canary" }, { tier: "canary" }) },
    ["self hub change west", ...allOf("web west create")],
  ],
  [
    "a relabelled cluster, through a Placement",
    placed,
    { "hub/clusters.yaml": clusters({ tier: "canary" }, { tier: "canary" }) },
    ["self hub change west", ...allOf("web west create")],
  ],
  [
    "a new cluster",
    web,
    { "hub/north.yaml": yaml(cluster("north")) },
    ["self hub create north", ...allOf("web north create")],
  ],
  [
    "a Placement that drops every cluster that it had",
    placed,
    { "hub/placement.yaml": file(binding(), placement("some", selecting({ tier: "main" }))) },
    ["self hub change some", ...allOf("web east hold"), ...allOf("web west create")],
  ],
  [
    "a PlacementRule",
    {
      ...web,
      "hub/web.yaml": app("web", { placementRef: { name: "rule" } }),
      "hub/rule.yaml": file({ apiVersion: `${ocm}/v1`, kind: "PlacementRule", metadata: { name: "rule" }, spec: {} }),
    },
    {
      "hub/rule.yaml": file({
        apiVersion: `${ocm}/v1`,
        kind: "PlacementRule",
        metadata: { name: "rule" },
        spec: withLabels({ tier: "main" }),
      }),
    },
    ["self hub change rule", ...allOf("web east delete")],
  ],
  ["a new child", {}, web, ["self hub create web", ...onBoth("web * create").flatMap(allOf)]],
  [
    "a removed child's folder, which holds up no other deletion once that is approved",
    { ...web, "hub/api.yaml": app("api", everywhere), "api/a.yaml": yaml(configMap("a")) },
    { api: null, "hub/api.yaml": null, "web/c0.yaml": null, "web/a.yaml": yaml(configMap("a")) },
    ["self hub hold api", ...["web * create a", "web * delete c0"].flatMap(onBoth)],
  ],
  [
    "a new child with a child of its own",
    {},
    { "hub/team.yaml": app("team", local), "team/web.yaml": app("web", local), ...configMapFiles(3, "web") },
    ["self hub create team", "team hub create web", ...allOf("web hub create")],
  ],
  [
    "a new folder of a SubscriptionSet",
    {
      "hub/set.yaml": file(
        subscriptionSet("apps", { channel: "source", paths: ["apps/*"], template: { spec: { placement: local } } }),
      ),
      "apps/a/a.yaml": yaml(configMap("a")),
    },
    { "apps/b/b.yaml": yaml(configMap("b")) },
    ["apps hub create b", "b hub create b"],
  ],
  [
    "an edited SubscriptionSet",
    {
      "hub/set.yaml": file(
        subscriptionSet("apps", {
          channel: "source",
          paths: ["apps/*"],
          template: { spec: { placement: withLabels({ tier: "main" }) } },
        }),
      ),
      "apps/a/a.yaml": yaml(configMap("a")),
    },
    {
      "hub/set.yaml": file(
        subscriptionSet("apps", {
          channel: "source",
          paths: ["apps/*"],
          template: { spec: { placement: everywhere } },
        }),
      ),
    },
    ["a east create a", "apps hub change a", "self hub change apps"],
  ],
  [
    "a Subscription that edits itself",
    { "hub/note.yaml": file(configMap("note")) },
    {
      "hub/note.yaml": null,
      "hub/self.yaml": app("self", local, { path: "hub", annotations: { "fleetsync.io/prune-limit": "0" } }),
    },
    ["self hub change self", "self hub hold note"],
  ],
  [
    "a tenant, which is confined and has no binding",
    {},
    {
      "hub/team.yaml": file(channel("own", "https://git.invalid/platform.git", { namespace: "team" }), {
        ...subscription("team", "own", { path: "team", namespace: "team" }),
      }),
      "team/kind.yaml": yaml(crd("example.com", "Widget"), configMap("c", {}, { namespace: "other" })),
    },
    ["self hub create own", "self hub create team", "team hub create c", "team hub fail widgets.example.com"],
  ],
  [
    "a tenant that names a Channel which is closed to it",
    {},
    { "hub/team.yaml": app("team", local, { namespace: "team" }), "team/c.yaml": yaml(configMap("c")) },
    ["self hub create team", "team error"],
  ],
  [
    "dependencies in a circle",
    {},
    {
      ...web,
      "hub/web.yaml": app("web", local, { annotations: { "fleetsync.io/depends-on": "api" } }),
      "hub/api.yaml": app("api", local, { path: "web", annotations: { "fleetsync.io/depends-on": "web" } }),
    },
    ["api error", "self hub create api", "self hub create web", "web error"],
  ],
])("a plan with no cluster follows: %s", async (_name, before, after, expected) => {
  const { plans } = await plan({ ...selfManaged, ...before }, after);
  expect(rows(plans), JSON.stringify(plans)).toEqual(expected.toSorted());
});
