const marker = "ENC[AES256_GCM,";
const spellings = [Buffer.from(marker), Buffer.from(marker, "utf16le")];

/** A quick first look, so that ordinary files cost nothing more. */
export function mayBeEncrypted(bytes: Uint8Array): boolean {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return spellings.some((spelling) => buffer.includes(spelling));
}

/** The sops-secrets-operator's objects are applied as they are, and decrypted on the cluster. */
export function isForOperator(text: string): boolean {
  return /^\s*"?apiVersion"?: *"?isindir\.github\.com\//m.test(text);
}

/** For the places where nothing is decrypted, and where a file need not be valid YAML. */
export function isEncrypted(bytes: Uint8Array): boolean {
  if (!mayBeEncrypted(bytes)) return false;
  const text = Buffer.from(bytes).toString();
  return /^(sops:|\t"sops":)/m.test(text) && !isForOperator(text);
}
