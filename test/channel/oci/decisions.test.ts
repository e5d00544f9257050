import { expect, test } from "vitest";
import { shortRevision } from "../../../src/api/text.ts";
import { ociAddressIn } from "../../../src/channel/oci/address.ts";
import { loginFor, loginsInDockerConfig } from "../../../src/channel/oci/docker-config.ts";
import { artifactTarget, chartTarget, targetOfRef } from "../../../src/channel/oci/target.ts";
import { pinPatch, unpinPatch } from "../../../src/subscription/source/pin.ts";

const digest = `sha256:${"a".repeat(64)}`;

test.each([
  ["oci://Registry.example:5000/team/app/", { host: "registry.example:5000", path: "team/app" }],
  ["oci://docker.io/team/web:1.0.0+b", { host: "registry-1.docker.io", path: "team/web", reference: "1.0.0_b" }],
  [`oci://[::1]:5000/web:1@${digest}`, { host: "[::1]:5000", path: "web", reference: digest }],
  ["oci://h.example", { host: "h.example", path: "" }],
  ...["u:p@h/a", "h/a/../b", "h/A", "h/a?b", "h/a:b/c", "h/a@sha256:a", "h:port/a", ""].map((rest) => [
    `oci://${rest}`,
    undefined,
  ]),
])("%s", (text, address) => expect(ociAddressIn(text)).toEqual(address));

test.each([
  ["docker.io/team/web", "hub:1"],
  ["h.example/other", "all:2"],
  ["h.example/team/web", "team:3"],
  ["h.example/teams", "all:2"],
  ["h.example:5000/team", undefined],
  ["h.example.org/team", undefined],
  ["helper.example/team", undefined],
])("a Docker config gives %s the login %s", (repository, login) => {
  const auths = {
    "https://index.docker.io/v1/": { auth: btoa("hub:1") },
    "h.example/team": { username: "team", password: "3" },
    "H.example": { auth: btoa("all:2") },
    "helper.example": {},
  };
  for (const config of [{ auths }, auths]) {
    const logins = loginsInDockerConfig(JSON.stringify(config));
    expect(loginFor(ociAddressIn(`oci://${repository}`), logins)).toBe(login && `Basic ${btoa(login)}`);
  }
});

test.each([
  [chartTarget({ charts: { name: "web" } }), "1.10.0_b"],
  [chartTarget({ charts: { name: "web", version: "1.2" } }), "v1.2.3"],
  [chartTarget({ charts: { name: "web", version: "1.10.0+b" } }), "1.10.0_b"],
  [chartTarget({ charts: { name: "web", version: "1.0.0-rc.1 - 1.5.0" } }), "v1.2.3"],
  [artifactTarget({ artifact: { semver: "<1.10" }, tag: "other" }), "v1.2.3"],
  [artifactTarget({ branch: "main" }), "latest"],
  [targetOfRef("1.2"), "1.2"],
  [targetOfRef("^1"), "1.10.0_b"],
  [targetOfRef(undefined), "1.10.0_b"],
])("target %# follows its tag", ({ reference, choose }, tag) => {
  expect(reference ?? choose(["1.2", "20260101", "1.10.0_b", "v1.2.3", "2.0.0-rc.1", "sha256-a.sig"])).toBe(tag);
});

test.each([
  [chartTarget, {}, /spec.name must be/],
  [chartTarget, { charts: { name: "../other" } }, /spec.name must be/],
  [chartTarget, { charts: { name: "web", keywords: {} } }, /labelSelector/],
  [chartTarget, { charts: { name: "web", version: "newest" } }, /version must be a version range/],
  [chartTarget, { charts: { name: "web", digest: "abc" } }, /whole digest/],
  [artifactTarget, { artifact: { tag: "../../other" } }, /oci-tag must be a tag/],
  [artifactTarget, { artifact: { semver: "newest" } }, /oci-semver must be a version range/],
])("selector %# is refused before any request", (targetOf, selector, why) =>
  expect(() => targetOf(selector)).toThrow(why),
);

test("a rollback pins an artifact by digest and a chart by version, and can be undone", () => {
  const subscription = { metadata: {}, spec: {} };
  const pinned = pinPatch(subscription, `latest@${digest}`);
  expect(pinned.metadata.annotations["fleetsync.io/oci-digest"]).toBe(digest);
  expect(pinPatch(subscription, digest)).toEqual(pinned);
  expect(unpinPatch(pinned).metadata.annotations).toEqual({
    "fleetsync.io/oci-digest": null,
    "fleetsync.io/pinned-over": null,
  });
  expect(pinPatch(subscription, `web:1.0.0+b@${digest}`).spec.packageFilter.version).toBe("1.0.0+b");
  expect(shortRevision(`latest@${digest}`)).toBe("latest@sha256:aaaaaaaaaaaa");
});
