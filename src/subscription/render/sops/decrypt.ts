import { annotations } from "../../../api/keys.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { SyntaxProblem } from "../../../manifest/manifest.ts";
import { BuildError } from "../builder/error.ts";
import { runProgram } from "../builder/program.ts";
import { inWorkspace } from "../builder/workspace.ts";
import type { NamespaceObject } from "../environment.ts";
import { type EncryptedFile, encryptedFileOf } from "./encrypted-file.ts";
import { keyFilesOf } from "./keys.ts";
import { isForOperator } from "./marker.ts";
import { withStandIns } from "./stand-ins.ts";

export interface KeySource {
  /** What `sops-secret` names. */
  readonly name: string | undefined;
  /** Absent where no key can be had. Stand-ins then take the place of the values. */
  readonly read: ((name: string) => Promise<NamespaceObject | undefined>) | undefined;
}

export interface DecryptedFile {
  readonly bytes: Buffer;
  readonly encrypted: EncryptedFile;
  /** Known only to those who may read the keys. */
  readonly secretKey: string;
}

/** sops's exit statuses. */
const noKeyFits = 128;
const integrityFailures = [24, 25, 51, 52];

/** Undefined if the file is not for us to decrypt. sops's own messages are never shown, as they may quote a value. */
export async function decrypt(
  bytes: Uint8Array,
  file: string,
  keys: KeySource,
  signal: AbortSignal | undefined,
): Promise<DecryptedFile | undefined> {
  const text = textOf(bytes);
  const encrypted = text === undefined || isForOperator(text) ? undefined : encryptedFileOf(text, file);
  if (!encrypted) return undefined;
  const { name } = keys;
  if (!name) {
    const remedy = `set the Subscription's annotation ${annotations.sopsSecret} to the Secret that holds its key`;
    throw new BuildError(file, `this file is encrypted with SOPS; ${remedy}`);
  }
  if (!keys.read) return { bytes: Buffer.from(withStandIns(encrypted, file)), encrypted, secretKey: name };
  const secret = await keys.read(name);
  if (!secret) {
    const fact = `there is no Secret "${name}" in the Subscription's namespace to decrypt this file`;
    throw new BuildError(file, `${fact}; create it, or correct ${annotations.sopsSecret}`);
  }

  const { format } = encrypted;
  const files = new Map([...(await keyFilesOf(name, secret.data)), ["encrypted", Buffer.from(encrypted.text)]]);
  const exit = await inWorkspace(files, async (workspace) => {
    const types = [`--input-type=${format}`, `--output-type=${format}`];
    const args = ["--config=/dev/null", "decrypt", ...types, "encrypted"];
    const env = { SOPS_AGE_KEY_FILE: "age.txt", GNUPGHOME: workspace.root };
    return runProgram({ program: "sops", args, env, encoding: "base64", workspace, file, signal });
  });
  if ("output" in exit) return { bytes: Buffer.from(exit.output, "base64"), encrypted, secretKey: secret.uid };
  if (exit.status === noKeyFits) {
    const remedy = "add the key, or encrypt the file for one of them with sops updatekeys";
    throw new BuildError(file, `no age or PGP key in the Secret "${name}" can decrypt this file; ${remedy}`);
  }
  const fault = integrityFailures.includes(exit.status)
    ? "this file was changed after it was encrypted"
    : `sops cannot read this file (status ${exit.status})`;
  throw new BuildError(file, `${fault}; restore it, and make changes with sops edit`);
}

/** sops writes only text, so other bytes are for whoever reads the file to judge. */
function textOf(bytes: Uint8Array): string | undefined {
  try {
    return decodeText(bytes);
  } catch (error) {
    if (error instanceof SyntaxProblem) return undefined;
    throw error;
  }
}
