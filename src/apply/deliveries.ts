import type { Delivery, DeliverySpec } from "../api/delivery.ts";
import { deliveries, deliveryNameOf } from "../api/delivery.ts";
import { hostingLabelOf, labels } from "../api/keys.ts";
import { parseFullName, typeMeta, untrackedFields } from "../api/object.ts";
import type { JsonPatch, KubeClient } from "../kube/client.ts";
import { ApiError, hasStatus } from "../kube/errors.ts";

/** Creates a Delivery, or replaces its spec. Throws a 409 if someone else has written the spec since `current`. */
export async function writeDelivery(
  client: KubeClient,
  cluster: string,
  current: Delivery | undefined,
  spec: DeliverySpec,
): Promise<Delivery> {
  if (!current) {
    const metadata = {
      namespace: cluster,
      name: deliveryNameOf(spec.subscription),
      labels: { [labels.hostingSubscription]: hostingLabelOf(parseFullName(spec.subscription)) },
      ...untrackedFields,
    };
    return client.create(deliveries, { ...typeMeta(deliveries), metadata, spec });
  }
  // Conditional on the sequence and not on the resource version, so that the agent's reports cause no conflict.
  const patch: JsonPatch = [
    { op: "test", path: "/spec/sequence", value: current.spec.sequence },
    { op: "replace", path: "/spec", value: spec },
  ];
  try {
    return await client.patch(deliveries, current.metadata, patch);
  } catch (error) {
    // A failed test is a 422 that, unlike a failed validation, names no field.
    const isOutdated =
      hasStatus(error, 404) || (hasStatus(error, 422) && !error.details.causes?.some(({ field }) => field));
    throw isOutdated ? new ApiError(409, {}) : error;
  }
}
