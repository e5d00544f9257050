import { describe, expect, onTestFinished, test } from "vitest";
import { answerMilliseconds, post } from "../../../src/controllers/notifier/receivers/post.ts";
import { receiverOf } from "../../../src/controllers/notifier/receivers/receiver.ts";
import { systemClock } from "../../../src/kube/clock.ts";
import { createAuthority } from "../../../src/sandbox/certificates.ts";
import { eventually } from "../../support/eventually.ts";
import { manualClock } from "../../support/manual-clock.ts";
import { secretPath, signingSecret, startReceiver, token } from "../../support/receivers.ts";
import { commitStatus, notification, notifier, sha } from "./objects.ts";

async function serve(type, tls) {
  const server = await startReceiver(type, tls);
  onTestFinished(server.stop);
  const receiverWith = (secret) => receiverOf(notifier({ type }), { ...server.secret, ...secret }, undefined);
  const send = (each = notification(), secret = {}, clock = systemClock) => {
    const receiver = receiverWith(secret);
    const request = Array.isArray(each) ? receiver.summary(each) : receiver.request(each, Date.now());
    return post(request, receiver.caCerts, clock);
  };
  return Object.assign(server, { send });
}

const markup =
  "<!channel> <https://a.example|b> *c* [d](https://e.example) <at>f</at> {{DATE(2026-01-01T00:00:00Z)}} &";

describe("messages", () => {
  test("a webhook gets the event, signed", async () => {
    const hook = await serve("Webhook");
    expect(await hook.send(notification({ message: markup, revision: sha("a") }))).toBeUndefined();
    expect(hook.accepted[0].body).toEqual({
      type: "Failed",
      timestamp: "2026-01-01T00:00:00Z",
      data: {
        notifier: "shop/alerts",
        kind: "Subscription",
        namespace: "shop",
        name: "web",
        severity: "error",
        title: "Subscription shop/web failed",
        reason: "RenderFailed",
        message: markup,
        revision: sha("a"),
      },
    });
    expect(await hook.send(notification(), { signingSecret: "a signing key for these tests\n" })).toBeUndefined();
    expect((await hook.send(notification(), { signingSecret: "another key, long enough" })).message).toContain("401");
  });

  test("Slack gets plain text, with no mention or link", async () => {
    const slack = await serve("Slack");
    expect(await slack.send(notification({ message: markup }))).toBeUndefined();
    const [{ body, text }] = slack.accepted;
    expect(text).not.toMatch(/[<>]/);
    expect(body).toMatchObject({ text: "Subscription shop/web failed", mrkdwn: false });
    expect(new Set(body.blocks.map((block) => block.text.type))).toEqual(new Set(["plain_text"]));
    expect(body.blocks[1].text.text).toMatch(/^&lt;!channel&gt; .* \*c\* .* &amp;$/);
  });

  test("Teams gets text runs, which have no Markdown, and no date function", async () => {
    const teams = await serve("Teams");
    expect(await teams.send(notification({ message: markup }))).toBeUndefined();
    const { body, msteams } = teams.accepted[0].body.attachments[0].content;
    expect(new Set(body.map(({ type }) => type))).toEqual(new Set(["RichTextBlock"]));
    expect(body[1].inlines).toEqual([{ type: "TextRun", text: markup.replace("{{", "{\u200b{") }]);
    expect(msteams.entities).toBeUndefined();
  });

  test.each(["Slack", "Teams"])("%s takes the longest message, and a summary of thousands", async (type) => {
    const chat = await serve(type);
    const subject = { kind: "Subscription", namespace: "n".repeat(63), name: "w".repeat(253) };
    for (const character of ["&", "\u0001", "語"]) {
      const long = notification({ subject, message: character.repeat(1000) });
      const many = [...Array.from({ length: 3000 }, () => ({ ...long, event: "Recovered" })), long];
      expect([await chat.send(long), await chat.send(many)]).toEqual([undefined, undefined]);
    }
    expect(chat.accepted.at(-1).text).toMatch(/3001 changes: 3000 Recovered, 1 Failed.*w failed: 語.*and 2986 more/);
  });
});

describe("commit statuses", () => {
  test.each([
    ["GitHub", "/api/v3/repos/acme/shop", "context", ["pending", "pending", "failure", "success", "error"]],
    ["GitLab", "/api/v4/projects/acme%2Fshop", "name", ["pending", "failed", "success", "canceled"]],
  ])("%s takes every state", async (type, path, field, states) => {
    const host = await serve(type);
    const message = `🎉\n${"long ".repeat(100)}`;
    for (const state of ["pending", "waiting", "failure", "success", "superseded"])
      expect(await host.send(commitStatus(`${host.origin}/acme/shop.git`, state, { message }))).toBeUndefined();
    expect(host.accepted).toMatchObject(
      states.map((state) => ({ path: `${path}/statuses/${sha("a")}`, body: { state, [field]: "fleetsync/shop/web" } })),
    );
  });

  const subPath = { url: "https://git.example/git/acme", apiURL: "https://git.example/git/api/v1/" };
  test.each([
    ["GitHub", "https://github.com", "https://github.com/acme/shop.git", "https://api.github.com/repos/acme/shop"],
    ["GitHub", "https://github.com/Acme/", "git@github.com:acme/shop.git", "https://api.github.com/repos/acme/shop"],
    [
      "GitLab",
      "https://git.example/a",
      "ssh://git@git.example:2222/a/b/c",
      "https://git.example/api/v4/projects/a%2Fb%2Fc",
    ],
    ["Gitea", "https://git.example/a/b.git", "https://git.example/a/b", "https://git.example/api/v1/repos/a/b"],
    ["Gitea", subPath, "https://git.example/git/acme/shop", "https://git.example/git/api/v1/repos/acme/shop"],
    ["Gitea", subPath, "git@git.example:acme/shop.git", "https://git.example/git/api/v1/repos/acme/shop"],
    ["Gitea", subPath, "https://git.example/acme/shop", undefined],
    ["Gitea", "https://git.example", "https://other.example/acme/shop", undefined],
    ["Gitea", "https://git.example", "https://git.example:8443/acme/shop", undefined],
    ["Gitea", "https://git.example/acme", "https://git.example/acme-corp/shop", undefined],
    ["Gitea", "https://git.example/acme", "git@git.example:acme/..", undefined],
    ["Gitea", "https://git.example/acme", "https://git.example/acme/shop%2Fissues", undefined],
    ["Gitea", "https://git.example/acme", "https://git.example/acme/shop%3Fx", undefined],
    ["GitLab", "https://git.example/acme", "git@git.example:acme/../other/shop", undefined],
  ])("%s at %j, for %s", (type, secret, repository, expected) => {
    const receiver = receiverOf(notifier({ type }), { token, ...(secret.url ? secret : { url: secret }) }, undefined);
    expect(receiver.request(commitStatus(repository), 0)?.url.href).toBe(
      expected && `${expected}/statuses/${sha("a")}`,
    );
  });
});

describe("the Secret", () => {
  const url = `https://hooks.example/${secretPath}`;
  test.each([
    ["Slack", undefined, "is not in this namespace"],
    ["Slack", { address: url }, "an http(s):// URL in the key url"],
    ["Slack", { url: `hooks.example/${secretPath}` }, "an http(s):// URL in the key url"],
    ["Slack", { url, caCerts: "s3cr3t" }, "PEM certificates in the key caCerts"],
    ["Webhook", { url }, "at least 16 bytes in the key signingSecret"],
    ["Gitea", { url, token: "s3cr3t\nmore" }, "on one line, in the key token"],
    ["Gitea", { url, token, apiURL: "s3cr3t" }, "URL in the key apiURL"],
  ])("of %s may not be %j", (type, secret, fault) => {
    const read = () => receiverOf(notifier({ type }), secret, undefined);
    expect(read).toThrow(fault);
    expect(read).not.toThrow("s3cr3t");
  });

  test.each([
    [[], url, false],
    [["Hooks.Example"], url, true],
    [["*.example"], url, true],
    [["hooks.example"], "https://hooks.example:8443/", false],
    [["hooks.example:8443"], "https://hooks.example:8443/", true],
    [["hooks.*"], "https://hooks.example:6443/", false],
    [["*"], "https://hooks.example:6443/", false],
    [["*"], url, true],
    [["hooks.example:*"], "https://hooks.example:6443/", true],
    [["hooks.example:*"], url, true],
    [["hooks.example:8443"], url, false],
    [["[::1]"], "http://[::1]/", true],
    [["[::1]:8443"], "http://[::1]:8443/", true],
    [["hooks.example"], "https://hooks.example.other.example/", false],
    [["hooks.example"], "https://hooks.example@other.example/", false],
    [["*.hooks.example"], "https://other.example/.hooks.example", false],
  ])("of a tenant with the hosts %j may name %s: %s", (hosts, url, isAllowed) => {
    const read = expect(() => receiverOf(notifier(), { url, signingSecret }, hosts));
    if (isAllowed) read.not.toThrow();
    else read.toThrow(`may not reach ${new URL(url).host}; ask an administrator`);
  });

  test("of a tenant is judged by the API's host, which is the one that is called", () => {
    const secret = { url: "https://git.example", apiURL: "https://other.example", token };
    expect(() => receiverOf(notifier({ type: "Gitea" }), secret, ["git.example"])).toThrow("other.example");
  });
});

describe("a failure", () => {
  test.each([
    [500, {}, "target", "the server failed (HTTP 500)"],
    [404, {}, "target", "it is not there, or it needs credentials (HTTP 404)"],
    [422, {}, "content", "it refused the content (HTTP 422)"],
    [429, { "Retry-After": "7" }, "receiver", "it is asked too often (HTTP 429)", 7000],
    [307, { Location: "/moved" }, "target", "it redirects (HTTP 307), which is not followed; use its final URL"],
  ])("with %i names the host, and nothing that it said", async (status, headers, fault, text, retryAfter) => {
    const hook = await serve("Webhook");
    hook.intercept = (response, { path }) => response.writeHead(status, `no ${path}`, headers).end(`no ${path}`);
    expect(await hook.send()).toEqual({ fault, message: `${hook.host}: ${text}`, retryAfter });
    expect(hook.requests).toHaveLength(1);
  });

  test("to answer ends the request", async () => {
    const [hook, clock] = [await serve("Webhook"), manualClock()];
    hook.intercept = () => true;
    const sending = hook.send(notification(), {}, clock);
    await eventually(() => expect(hook.requests).toHaveLength(1));
    await clock.advance(answerMilliseconds);
    expect(await sending).toEqual({ fault: "receiver", message: `${hook.host}: no answer within 10 s` });
  });

  test("to trust a certificate names the remedy, which works", async () => {
    const authority = await createAuthority("receivers");
    const hook = await serve("Webhook", await authority.issue("CN=receiver"));
    expect((await hook.send()).message).toMatch(/UNABLE_TO_VERIFY.*the key caCerts of the Secret$/);
    expect(await hook.send(notification(), { caCerts: authority.cert })).toBeUndefined();
  });
});
