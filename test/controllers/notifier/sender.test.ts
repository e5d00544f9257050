import { expect, test } from "vitest";
import { healthOf } from "../../../src/apply/rules/health.ts";
import { checkNotifiers } from "../../../src/cli/doctor/notifiers.ts";
import { Sender } from "../../../src/controllers/notifier/sender.ts";
import { readyCondition } from "../../../src/controllers/notifier/status.ts";
import { manualClock } from "../../support/manual-clock.ts";
import { commitStatus, condition, notification, notifier } from "./objects.ts";

const hook = { request: ({ id }) => id };
const chat = { ...hook, summary: (many) => `summary of ${many.length}` };
const messages = (...ids) => ids.map((id) => notification({ id }));
const failure = (fault, retryAfter) => ({ fault, message: "no", retryAfter });

/** `drain` sends until nothing is pending. `log` has each request with the second at which it was made. */
function senderTo(receiver, answer = () => undefined) {
  const [clock, log, givenUp] = [manualClock(), [], []];
  const sender = new Sender(clock, async (request) => {
    log.push(`${request}@${clock.now() / 1000}`);
    return answer(request, log.length);
  });
  async function drain(notifications) {
    for (let pending = notifications; pending.length > 0; ) {
      await clock.advance(Math.max(sender.nextAttemptAt(pending, receiver) - clock.now(), 0));
      const round = await sender.send(pending, receiver, () => true);
      givenUp.push(...round.givenUp.map(({ id }) => id));
      pending = pending.filter((each) => !round.sent.includes(each) && !round.givenUp.includes(each));
    }
    return log.join(" ");
  }
  return { sender, log, givenUp, drain };
}

test("a failure is retried with backoff, and nothing overtakes it", async () => {
  const { drain, sender } = senderTo(hook, (_, attempt) => (attempt <= 3 ? failure("target") : undefined));
  expect([await drain(messages("a", "b")), sender.failure]).toEqual(["a@0 a@1 a@3 a@7 b@7", undefined]);
});

test("a receiver's request to wait holds, for an hour at most", async () => {
  const { drain } = senderTo(
    hook,
    (_, attempt) => [failure("receiver", 30_000), failure("receiver", 1e12)][attempt - 1],
  );
  expect(await drain(messages("a"))).toBe("a@0 a@30 a@3630");
});

test("content that is always refused is given up, and the rest goes on", async () => {
  const { drain, givenUp } = senderTo(hook, (id) => (id === "a" ? failure("content") : undefined));
  expect([await drain(messages("a", "b")), givenUp]).toEqual(["a@0 a@1 a@3 a@7 a@15 b@15", ["a"]]);
});

test.each([
  ["target", "a@0 b@0 a@1"],
  ["receiver", "a@0 a@1 b@1"],
])("which repositories wait after a fault of the %s", async (fault, expected) => {
  const { drain } = senderTo(hook, (_, attempt) => (attempt === 1 ? failure(fault) : undefined));
  expect(await drain(["a", "b"].map((id) => commitStatus(id, "success", { id })))).toBe(expected);
});

test("a chat gets many at once as a summary, and ten messages a minute", async () => {
  const { drain, log } = senderTo(chat);
  await drain(messages(..."abcdef"));
  for (const id of "ghijklmno") await drain(messages(id));
  await drain(messages("p", "q"));
  expect([log[0], ...log.slice(9)]).toEqual(["summary of 6@0", "o@0", "p@60", "q@60"]);
});

test("a hub that stops, or no longer leads, sends no more", async () => {
  const { sender, log } = senderTo(hook);
  const { sent } = await sender.send(messages("a", "b"), hook, () => log.length === 0);
  expect([sent, log]).toEqual([messages("a"), ["a@0"]]);
});

const round = (sent, givenUp) => ({ sent: messages(...sent), givenUp: messages(...givenUp) });
test.each([
  ["Watching", { retrying: failure("target") }, "SendFailed"],
  ["SendFailed", { pending: 1 }, "SendFailed"],
  ["SendFailed", { round: round("a", "") }, "Watching"],
  ["Watching", { round: round("b", "a") }, "NotificationsDropped"],
  ["SendFailed", { expired: 2 }, "NotificationsDropped"],
  ["NotificationsDropped", {}, "NotificationsDropped"],
  ["NotificationsDropped", { round: round("a", "") }, "Watching"],
  ["InvalidNotifier", {}, "Watching"],
])("the status goes from %s, with %j, to %s", (before, summary, after) => {
  const status = { conditions: [condition("Ready", "False", before)] };
  expect(readyCondition({ ...notifier(), status }, { expired: 0, pending: 0, ...summary }).reason).toBe(after);
});

test.each([
  ["ready", {}, "True", "ok"],
  ["failing", {}, "False", "problem"],
  ["suspended", { suspend: true }, "True", "warning"],
  ["broken while suspended", { suspend: true }, "False", "problem"],
  ["unanswered", {}, undefined, "warning"],
])("doctor follows the verdict on a Notifier that is %s", async (_, spec, ready, state) => {
  const status = ready && { observedGeneration: 1, conditions: [condition("Ready", ready, "x")] };
  expect(await checkNotifiers({ client: { list: async () => [{ ...notifier(spec), status }] } })).toMatchObject([
    { state },
  ]);
});

test("a Notifier that cannot send leaves the Subscription that declares it healthy", () => {
  const status = { observedGeneration: 1, conditions: [condition("Ready", "False", "SendFailed")] };
  expect(healthOf({ apiVersion: "fleetsync.io/v1", kind: "Notifier", ...notifier(), status }, true).state).toBe(
    "Healthy",
  );
});
