import fc from "fast-check";
import { expect, test } from "vitest";
import { filtered } from "../../src/ui/page/filter.ts";
import { hrefOf, parseRoute } from "../../src/ui/page/route.ts";

const checkout = { screen: "subscriptions", subject: "shop/checkout" };

test.each([
  ["", {}],
  ["#/subscriptions/", { screen: "subscriptions" }],
  ["#/subscriptions/shop/checkout", checkout],
  ["#/subscriptions/shop/checkout/", checkout],
  ["#/subscriptions/shop%2Fcheckout", checkout],
  ["#%2Fsubscriptions%2Fshop%2Fcheckout%3Ffilter%3Dweb", { ...checkout, filter: "web" }],
  ["#/clusters/100%", { screen: "clusters", subject: "100%" }],
  ["#/grid/shop%20eu-/", { screen: "grid", filter: "shop eu-" }],
  ["#/grid/?filter=shop+eu-&only=trouble", { screen: "grid", filter: "shop eu-", isTroubleOnly: true }],
])("the address %j", (hash, expected) => {
  expect(parseRoute(hash)).toEqual({ screen: "", subject: "", filter: "", isTroubleOnly: false, ...expected });
});

test("any filter and any cluster's name survive in a link", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a2F %?&#=+é"), minLength: 1 });
  const routes = fc.record({
    screen: fc.constant("clusters"),
    subject: text,
    filter: text,
    isTroubleOnly: fc.boolean(),
  });
  const survives = (route) => expect(parseRoute(new URL(hrefOf(route), "http://localhost").hash)).toEqual(route);
  fc.assert(
    fc.property(routes, (route) => void survives(route)),
    { seed: 5 },
  );
});

test.each([
  ["cluster1", ["cluster1", "cluster1/install"]],
  ["CLUSTER1 failed", ["cluster1/install"]],
  ["cluster1*", ["cluster1", "cluster10", "cluster1/install"]],
  ["ter1", ["cluster1", "cluster10", "cluster1/install"]],
  ["cluster10 failed", []],
])("the filter %j", (filter, expected) => {
  const items = [["cluster1", "Available"], ["cluster10", "Available"], ["cluster1/install", "Failed"], ["cluster2"]];
  expect(filtered(items, filter, (texts) => texts).map(([name]) => name)).toEqual(expected);
});
