import { expect, test } from "vitest";
import { parse } from "yaml";
import { refuseSecretKeys } from "../../src/apply/rules/secret-keys.ts";

const refusalOf = (rest) => refuseSecretKeys(parse(`apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n${rest}`));

test.each([
  ["stringData: {password:hunter2}", /^stringData has an invalid key/],
  ["stringData:\n  password:hunter2", /^stringData must be a map/],
  ["stringData:\n  password: {hunter2}", /^stringData.password must be text/],
  ["data:\n  pin: 1234", /^data.pin must be text/],
  ["stringData:\n  token: first\nhunter2+rest:", /^it has a field that no Secret has/],
])("%j is refused without the value", (rest, message) => {
  expect(refusalOf(rest)).toMatch(message);
  expect(refusalOf(rest)).not.toMatch(/hunter2|1234/);
});

test("empty maps and empty values are allowed", () => {
  expect(refusalOf("data:\nstringData:\n  empty:\n  tls.crt: text")).toBeUndefined();
});
