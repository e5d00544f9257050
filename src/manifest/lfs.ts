export const lfsPointerFault = "this is a Git LFS pointer, and LFS is not read; commit the file itself";

/** Git holds a few lines like these in place of a file that is stored in LFS. */
export function isLfsPointer(bytes: Uint8Array): boolean {
  const pointer = /^version https:\/\/\S+\/spec\/v1\r?\n(ext-.*\r?\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+/;
  return bytes.length <= 1024 && pointer.test(Buffer.from(bytes).toString());
}
