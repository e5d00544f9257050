import type { Notification } from "../../../api/notifier.ts";

export interface ReceiverRequest {
  readonly url: URL;
  readonly headers?: Readonly<Record<string, string>>;
  /** JSON. */
  readonly body: string;
  /** Found in an answer of 400, it means that the receiver already has what was sent. */
  readonly alreadyDone?: string;
}

/** One service's wire format. It does no I/O. */
export interface ReceiverFormat {
  /** Undefined for a notification that is not for this receiver. */
  request(notification: Notification, now: number): ReceiverRequest | undefined;
  /** One message in the place of many, for a receiver that people read. */
  summary?(notifications: readonly Notification[]): ReceiverRequest;
}
