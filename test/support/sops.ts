import { execFileSync } from "node:child_process";
import { findProgram } from "../../src/manifest/programs.ts";

/** Made for these tests, and used for nothing else. */
export const ageKeys = {
  ours: {
    identity: "AGE-SECRET-KEY-1FDYNC2RNDAQTNKV3SHGP3UNNRVH3GZSPH3P404APXS0S7ZQ45PZSC3X8K5",
    recipient: "age1dms2j3r9d9g0e2zqk55lkgzfddfxv95mwtly2dt4jrv2gurp9cmq6shlwy",
  },
  theirs: {
    identity: "AGE-SECRET-KEY-10A2Y3HNFDGS8WW7RA3YJ05UZ8ENR7FY4NNTEUMTGDLK2J49W5HFQXALW36",
    recipient: "age1j87k3ufh7lxjjxqg4k6fryzgdu3cfgegr85m3q9jrmwdtm04z96sdflklm",
  },
};

/** Encrypts with the real sops, which takes the format from the name. */
export function encrypt(name, input, { flags = [`--age=${ageKeys.ours.recipient}`], only, env = {} } = {}) {
  const args = ["--config=/dev/null", "encrypt", `--filename-override=${name}`, ...flags];
  if (only) args.push(`--encrypted-regex=${only}`);
  return execFileSync(findProgram("sops"), args, { input, env, encoding: "utf8" });
}
