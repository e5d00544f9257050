import { expect, test } from "vitest";
import { SecretText } from "../../src/manifest/secret-text.ts";

test.each([
  ["a whole value", { password: "open sesame" }, "got open sesame here", "got *** here"],
  ["its base64", { password: "open sesame" }, "got b3BlbiBzZXNhbWU=", "got ***"],
  ["its quoted form", { password: 'say "hi"\n' }, 'got "say \\"hi\\"\\n"', 'got "***"'],
  ["a key that lacks its space", { "password:hunter2": null }, "unknown 'password:hunter2'", "unknown '***'"],
  ["what follows an unquoted comma", { password: "abc", hunter2: null }, "unknown hunter2", "unknown ***"],
  ["a word of a file", "TOKEN=abc\nhun+ter2==\n", "key hun+ter2 is taken", "key *** is taken"],
  ["no key that has a value", { password: "hunter2" }, "password is too short", "password is too short"],
  ["no part of another word", "user: name", "no namespace", "no namespace"],
])("it masks %s", (_, secret, message, masked) => {
  const secrets = new SecretText();
  secrets.add(secret);
  expect(secrets.mask(message)).toBe(masked);
});
