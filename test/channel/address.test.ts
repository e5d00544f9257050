import { describe, expect, test } from "vitest";
import { credentialsIn } from "../../src/channel/access.ts";
import { addressIn, describeAddress, parseAddress, repositoryOf } from "../../src/channel/address.ts";
import { parseGitmodules, submoduleAddress } from "../../src/channel/git/gitmodules.ts";
import { gitLocation } from "../../src/channel/git/location.ts";
import { routeOf } from "../../src/channel/route.ts";
import { channel } from "../support/manifests.ts";
import { basic } from "./support/fixtures.ts";

describe("addresses", () => {
  test.each([
    ["git@git.example:team/app.git", { user: "git", host: "git.example", port: 22, path: "team/app.git" }],
    ["Git.Example:/srv/app", { user: "git", host: "git.example", path: "/srv/app" }],
    ["ssh://deploy@git.example:2222/team/my%20app", { user: "deploy", port: 2222, path: "/team/my app" }],
    ["ssh://[::1]/~deploy/app", { user: "git", host: "::1", path: "~deploy/app" }],
    ["file:///srv/app", { type: "local", path: "/srv/app" }],
  ])("%s", (text, expected) => expect(parseAddress(text)).toMatchObject(expected));

  test.each([
    "",
    "team/app",
    "ftp://h/x",
    "git://h/x",
    "h:--help",
    "ssh://u:pw@h/x",
    "ssh://h",
    "ext::sh",
    "https:/h/x",
  ])("%j is refused", (text) => expect(() => parseAddress(text)).toThrow(/spec.pathname must be/));

  test("spellings of one repository are equal, and its neighbours are not", () => {
    const same = [
      "https://u:p@h.example/a/b.git",
      "https://H.example/a/b/",
      "git@h.example:a/b.git",
      "ssh://h.example/a/b",
    ];
    const others = ["https://h.example/a/bc", "https://h.example:8443/a/b", "https://g.example/a/b"];
    expect(new Set(same.map((text) => repositoryOf(parseAddress(text)))).size).toBe(1);
    expect(new Set([...same, ...others].map((text) => repositoryOf(parseAddress(text)))).size).toBe(4);
  });

  test("a description holds no credentials", () => {
    expect(describeAddress(parseAddress("https://u:hunter2@h.example/a?token=hunter2"))).toBe("https://h.example/a");
  });
});

describe("submodule URLs", () => {
  test("are read as Git reads them", () => {
    const text =
      '[submodule "a"]\r\n\tpath = lib/a ; note\r\n\tURL = "../a#1.git"\r\n[core]\n url = x\n[submodule "b"]\npath=b';
    expect([...parseGitmodules(text)]).toEqual([["lib/a", "../a#1.git"]]);
  });

  test.each([
    ["../lib.git", "https://u:p@h.example/team/app.git", "https://h.example/team/lib.git"],
    ["./lib", "https://h.example/team/app/", "https://h.example/team/app/lib"],
    ["../../../..//other.example/x", "https://h.example/team/app", "https://h.example/other.example/x"],
    ["../lib", "git@h.example:team/app", "git@h.example:team/lib"],
    ["git@other.example:lib", "/srv/app", "git@other.example:lib"],
    ["../lib", "/srv/app", undefined],
    ["/srv/lib", "https://h.example/app", undefined],
    ["file:///srv/lib", "https://h.example/app", undefined],
  ])("%s in %s", (url, parent, expected) => {
    const address = submoduleAddress(url, addressIn(parent));
    expect(address && describeAddress(address)).toBe(expected);
  });
});

describe("a Channel's Secret", () => {
  test.each([
    [{ user: "ann\n", accessToken: "t0ken\n" }, basic("ann", "t0ken")],
    [{ user: '"ann"', accessToken: "'t0ken'" }, basic("ann", "t0ken")],
    [{ accessToken: "t0ken" }, basic("git", "t0ken")],
    [{ user: "ann", password: " spaced \n" }, basic("ann", " spaced ")],
    [{ authHeader: "Bearer abc\n", user: "ann", password: "x" }, "Bearer abc"],
  ])("%j", (secret, header) => expect(credentialsIn(secret).authorization).toBe(header));

  test.each([
    [{ accessToken: "ATCTT3x" }, basic("x-token-auth", "ATCTT3x")],
    [{ accessToken: "ATATT3x" }, basic("x-bitbucket-api-token-auth", "ATATT3x")],
    [{ user: "ann", accessToken: "ATATT3x" }, basic("ann", "ATATT3x")],
  ])("%j for Bitbucket Cloud", (secret, header) => {
    const location = gitLocation("https://Bitbucket.org/team/app.git", []);
    expect(location.credentialsIn(secret).authorization).toBe(header);
  });

  test.each([{}, { user: "ann" }, { clientCert: "x", accessToken: "y" }, { token: "x" }])(
    "%j is incomplete",
    (secret) => expect(() => credentialsIn(secret)).toThrow(/spec.secretRef must hold/),
  );
});

describe("routes", () => {
  const route = ({ pathname = "https://h.example/app", secret, settings, tenant, ...options } = {}) => {
    const refs = { secretRef: secret && { name: "s" }, configMapRef: settings && { name: "c" } };
    const references = { secret: async () => secret, configMap: async () => settings };
    const stated = channel("source", pathname, { namespace: "own", ...refs, ...options });
    return routeOf(stated, tenant, references, { cacheDir: "/unused", localRoots: [] });
  };
  const secret = { accessToken: "a" };

  test("every credential and setting gives a key of its own", async () => {
    const variants = [
      {},
      { type: "HelmRepo" },
      { pathname: "https://u:a@h.example/app" },
      { pathname: "https://u:b@h.example/app" },
      { secret },
      { secret: { accessToken: "b" } },
      { secret: { sshKey: "k" } },
      { secret: { sshKey: "k", passphrase: "p" } },
      { secret: { clientCert: "c", clientKey: "k" } },
      { settings: { caCerts: "x" } },
      { settings: { knownHosts: "x" } },
      { insecureSkipVerify: true },
      { annotations: { "fleetsync.io/plain-http": "true" } },
    ];
    const keys = await Promise.all(variants.map(async (variant) => (await route(variant)).key));
    expect(new Set(keys).size).toBe(variants.length);
    expect((await route({ type: "github" })).key).toBe(keys[0]);
  });

  test.each([
    [{ secret, tenant: "other" }, "ChannelForbidden"],
    [{ pathname: "https://u:p@h.example/app", tenant: "other" }, "ChannelForbidden"],
    [{ secret, tenant: "other", annotations: { "fleetsync.io/allowed-namespaces": "others" } }, "ChannelForbidden"],
    [{ secret, tenant: "other", annotations: { "fleetsync.io/allowed-namespaces": "a, other" } }, "open"],
    [{ secret, tenant: "own" }, "open"],
    [{ tenant: "other" }, "open"],
    [{ type: "ObjectBucket", secret: { AccessKeyID: "a", SecretAccessKey: "b" }, tenant: "other" }, "ChannelForbidden"],
    [{ type: "ObjectBucket", secret: { AccessKeyID: "a" } }, "InvalidChannel"],
    [{ type: "ObjectBucket", secret: { Region: "h.example/" } }, "InvalidChannel"],
    [{ type: "ObjectBucket", secret: { Region: "eu-west-1" } }, "open"],
    [{ annotations: { "fleetsync.io/verify": "absent" } }, "InvalidChannel"],
    [{ annotations: { "fleetsync.io/verify": "" } }, "InvalidChannel"],
    [{ type: "namespace" }, "UnsupportedChannel"],
    [{ type: "HelmRepo", pathname: "git@h.example:charts" }, "InvalidChannel"],
    [{ type: "HelmRepo", pathname: "oci://h.example/charts", secret, tenant: "other" }, "ChannelForbidden"],
    [{ type: "OCI", pathname: "oci://h.example/app:v1" }, "InvalidChannel"],
    [{ type: "OCI", pathname: "oci://h.example/app", secret: { ".dockerconfigjson": "{}" } }, "InvalidChannel"],
    [{ annotations: { "fleetsync.io/plain-http": "yes" } }, "InvalidChannel"],
    [{ secretRef: { name: "absent" } }, "InvalidChannel"],
  ])("%j is %s", async (options, verdict) => {
    expect(
      await route(options).then(
        () => "open",
        ({ reason }) => reason,
      ),
    ).toBe(verdict);
  });
});
