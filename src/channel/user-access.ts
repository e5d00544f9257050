import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Access } from "./access.ts";
import { loginsInDockerConfig, type RegistryLogins } from "./oci/docker-config.ts";

/** The SSH agent, keys and known hosts of whoever runs a command. A Channel must never be given these. */
export function userAccess(): Access {
  const own = (name: string): string => readIfThere(join(homedir(), ".ssh", name));
  const keys = ["id_ed25519", "id_ecdsa", "id_rsa"].map(own).filter((key) => key && !isEncrypted(key));
  return {
    credentials: { sshAgent: process.env.SSH_AUTH_SOCK || undefined, sshKeys: keys.map((key) => ({ key })) },
    knownHosts: `${own("known_hosts")}\n${readIfThere("/etc/ssh/ssh_known_hosts")}`,
    knownHostsLocation: "~/.ssh/known_hosts",
  };
}

/** What `docker login`, `oras login` and `helm registry login` have written to their files. */
export function userRegistryLogins(
  { DOCKER_CONFIG, HELM_REGISTRY_CONFIG, XDG_CONFIG_HOME } = process.env,
): RegistryLogins {
  const docker = join(DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  const helm = HELM_REGISTRY_CONFIG || join(XDG_CONFIG_HOME || join(homedir(), ".config"), "helm/registry/config.json");
  return { ...loginsInDockerConfig(readIfThere(docker)), ...loginsInDockerConfig(readIfThere(helm)) };
}

/** Such a key is left to the agent, since nothing here asks for a passphrase. */
function isEncrypted(key: string): boolean {
  const header = Buffer.from(key.split("\n")[1] ?? "", "base64");
  return key.includes("ENCRYPTED") || header.includes("bcrypt");
}

function readIfThere(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
