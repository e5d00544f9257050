/**
 * Where a Subscription can deliver. `cluster` is where its objects arrive: "hub", or a managed cluster, which gets a
 * control plane and an agent. `placement` and any `annotations` go on each Subscription.
 */
export const destinations = [
  { name: "local", cluster: "hub", placement: { local: true } },
  { name: "agent", cluster: "east", placement: { clusters: [{ name: "east" }] } },
  {
    name: "works",
    cluster: "east",
    placement: { clusters: [{ name: "east" }] },
    annotations: { "fleetsync.io/delivery": "works" },
  },
];
