import { createHmac } from "node:crypto";
import { describe, expect, test } from "vitest";
import { parseAddress } from "../../../src/channel/address.ts";
import { readDelivery } from "../../../src/channel/webhook/delivery.ts";
import { Throttle } from "../../../src/channel/webhook/throttle.ts";
import { manualClock } from "../support/fixtures.ts";

const web = "https://git.example/team/app";
const json = (payload) => Buffer.from(JSON.stringify(payload));
const hmac = (algorithm, body, secret) => createHmac(algorithm, secret).update(body).digest("hex");
const gitHub = json({ repository: { clone_url: `${web}.git`, html_url: web } });
const signedIn =
  (name, algorithm, prefix = `${algorithm}=`) =>
  (body, secret) => ({ [name]: prefix + hmac(algorithm, body, secret) });
const links = { clone: [{ href: "ssh://git@git.example/team/app.git" }, { href: `${web}.git` }] };

describe.each([
  ["GitHub", { "x-github-event": "push" }, gitHub, signedIn("x-hub-signature-256", "sha256")],
  [
    "GitHub's form",
    { "x-github-event": "push" },
    Buffer.from(`payload=${encodeURIComponent(gitHub)}`),
    signedIn("x-hub-signature", "sha1"),
  ],
  ["Gitea", { "x-gitea-event": "push", "x-github-event": "push" }, gitHub, signedIn("x-gitea-signature", "sha256", "")],
  [
    "GitLab",
    { "x-gitlab-event": "Tag Push Hook" },
    json({ repository: { homepage: web } }),
    (_body, secret) => ({ "x-gitlab-token": secret }),
  ],
  [
    "Bitbucket Cloud",
    { "x-event-key": "repo:push" },
    json({ repository: { links: { html: { href: web } } } }),
    signedIn("x-hub-signature", "sha256"),
  ],
  [
    "Bitbucket Data Center",
    { "x-event-key": "pr:merged" },
    json({ pullRequest: { toRef: { repository: { links } } } }),
    signedIn("x-hub-signature", "sha256"),
  ],
])("%s", (_name, headers, body, sign) => {
  test("only a signature made with the right secret is accepted", () => {
    const proofs = [sign(body, "Secret"), sign(body, "secret"), sign(body, ""), {}];
    const verdicts = proofs.map((proof) => readDelivery({ ...headers, ...proof }, body).isSignedWith("Secret"));
    expect(verdicts).toEqual([true, false, false, false]);
    expect(readDelivery({ ...headers, ...sign(body, "") }, body).isSignedWith("")).toBe(false);
  });

  test("it matches every spelling of its repository, and no other repository", () => {
    const delivery = readDelivery(headers, body);
    const same = [
      web,
      `${web}.git/`,
      "https://u:p@git.example/Team/App",
      "git@git.example:team/app.git",
      "ssh://git.example:2222/team/app",
    ];
    const others = [
      `${web}-two`,
      `${web}/sub`,
      "https://git.example/x/team/app",
      "https://git.example.org/team/app",
      "/team/app",
    ];
    expect([...same, ...others].filter((url) => delivery.concerns(parseAddress(url)))).toEqual(same);
    expect(delivery.isPush).toBe(true);
  });
});

test("a signature does not hold for an altered body", () => {
  const signature = { "x-github-event": "push", "x-hub-signature-256": `sha256=${hmac("sha256", gitHub, "s")}` };
  expect(readDelivery(signature, Buffer.from(`${gitHub} `)).isSignedWith("s")).toBe(false);
});

test.each([
  {},
  { repository: null },
  { repository: { links: { html: { href: "" } } } },
  { repository: [[{ links: 7 }]] },
])("the payload %j matches no repository", (payload) =>
  expect(readDelivery({ "x-event-key": "repo:push" }, json(payload)).concerns(parseAddress(web))).toBe(false),
);

test.each([
  [{}, gitHub, /no event header/],
  [{ "x-github-event": "push" }, "{", /must be a JSON object/],
  [{ "x-github-event": "push" }, "payload=[]", /must be a JSON object/],
])("headers %j with a body that cannot be read say why", (headers, body, why) =>
  expect(readDelivery(headers, Buffer.from(body))).toMatch(why),
);

test("a burst acts at once and once more at its end, for each key", () => {
  const clock = manualClock();
  const acted = [];
  const throttle = new Throttle(clock, 1000, (key) => acted.push(key));
  for (const key of "aaaaab") throttle.request(key);
  expect(acted).toEqual(["a", "b"]);
  clock.advance(1000);
  clock.advance(1000);
  expect([acted, clock.timers.size]).toEqual([["a", "b", "a"], 0]);
});
