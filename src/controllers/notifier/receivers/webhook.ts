import { createHmac } from "node:crypto";
import { timestamp } from "../../../api/conditions.ts";
import type { ReceiverFormat } from "./request.ts";
import { wordingOf } from "./wording.ts";

/** The key in a secret as Standard Webhooks writes one. Any other text is the key as it stands. */
export function signingKeyIn(secret: string): Buffer {
  return secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : Buffer.from(secret);
}

/** Follows Standard Webhooks. Each attempt is signed anew, so that a receiver can refuse old ones. */
export function webhookFormat(url: URL, key: Buffer, notifier: string): ReceiverFormat {
  return {
    request(notification, now) {
      const { id, at, event, subject, reason, message, revision } = notification;
      const { title, severity } = wordingOf(notification);
      const data = { notifier, ...subject, severity, title, reason, message, revision };
      const body = JSON.stringify({ type: event, timestamp: timestamp(at), data });
      const seconds = String(Math.floor(now / 1000));
      const signature = createHmac("sha256", key).update(`${id}.${seconds}.${body}`).digest("base64");
      const headers = { "webhook-id": id, "webhook-timestamp": seconds, "webhook-signature": `v1,${signature}` };
      return { url, headers, body };
    },
  };
}
