import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { gitEnvironment } from "../../../src/sandbox/repository.ts";
import { sshKey } from "./servers.ts";

/** A signer has a `public` key, and `git` runs Git in a repository with its private one. */
function signer(publicKey, settings, env = {}) {
  const flags = settings.flatMap((setting) => ["-c", setting]);
  const git = (repository, ...args) =>
    execFileSync("git", [...flags, ...args], {
      cwd: repository.path,
      env: { ...gitEnvironment(), ...env },
      stdio: "pipe",
    })
      .toString()
      .trim();
  return {
    public: publicKey,
    git,
    commit(repository, files, ...args) {
      repository.write(files);
      git(repository, "add", "--all");
      git(repository, "commit", "--gpg-sign", "--allow-empty", ...(args.length > 0 ? args : ["-m", "Signed"]));
      return git(repository, "rev-parse", "HEAD");
    },
    tag: (repository, name) => git(repository, "tag", "--force", "--sign", "-m", "Release", name),
  };
}

export function sshSigner(folder, name, ...flags) {
  const key = sshKey(folder, name, ...flags);
  return signer(key.public, ["gpg.format=ssh", `user.signingKey=${key.path}`]);
}

/** GnuPG with a home of its own, whose agent `stop` ends. */
export function gnupg(folder) {
  const env = { PATH: process.env.PATH, GNUPGHOME: join(folder, "gnupg") };
  mkdirSync(env.GNUPGHOME, { mode: 0o700 });
  const gpg = (...args) =>
    execFileSync("gpg", ["--batch", "--pinentry-mode", "loopback", "--passphrase", "", ...args], {
      env,
      stdio: "pipe",
    }).toString();
  return {
    gpg,
    home: env.GNUPGHOME,
    /** With `subkey`, the primary key only certifies. */
    signer(name, { algorithm = "ed25519", subkey = false, expires = "never" } = {}) {
      gpg("--quick-generate-key", name, algorithm, subkey ? "cert" : "sign", expires);
      const [fingerprint] = /\w{40}/.exec(gpg("--with-colons", "--list-keys", `=${name}`));
      if (subkey) gpg("--quick-add-key", fingerprint, algorithm, "sign");
      return {
        fingerprint,
        ...signer(gpg("--armor", "--export", fingerprint), [`user.signingKey=${fingerprint}`], env),
      };
    },
    stop: () => execFileSync("gpgconf", ["--kill", "gpg-agent"], { env }),
  };
}
