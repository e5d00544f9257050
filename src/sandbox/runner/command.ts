import { posix } from "node:path";
import { Problem } from "../../api/problem.ts";
import type { Container, PodSpec } from "./workloads.ts";

/**
 * What a container of our image becomes on this machine. A manifest may come from anyone's repository, so it chooses
 * neither the program, nor a file to read, nor a port, nor anything that steers Node.js.
 */
export interface ContainerCommand {
  readonly args: string[];
  readonly env: Record<string, string>;
  /** Where the kubeconfig for `--bootstrap-kubeconfig` comes from. The flag itself is not among `args`. */
  readonly bootstrap?: { readonly secret: string; readonly key: string };
  /** Variables that are not passed on. */
  readonly withheld: string[];
}

const commands = ["curate", "agent"];
const ownVariable = /^(FLEETSYNC_(?!TOOLS)|CURAT|JOB_|POD_|CLUSTER_|IMAGE_URI$)\w*$/;

/** `variables` are the container's own, with their values looked up. */
export function containerCommandOf(
  container: Container,
  pod: PodSpec,
  variables: Record<string, string>,
): ContainerCommand {
  const expand = (word: string): string =>
    word.replace(/\$\$|\$\((\w+)\)/g, (text, name?: string) =>
      name === undefined ? "$" : Object.hasOwn(variables, name) ? `${variables[name]}` : text,
    );
  const [program = "", ...words] = [...(container.command ?? ["fleetsync"]), ...(container.args ?? [])].map(expand);
  if (posix.basename(program) !== "fleetsync" || !commands.includes(words[0] ?? "")) {
    throw refused(`it runs only ${commands.map((command) => `"fleetsync ${command}"`).join(" and ")}`);
  }

  const args: string[] = [];
  let bootstrap: ContainerCommand["bootstrap"];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, flag, attached] = /^--(kubeconfig|bootstrap-kubeconfig|listen)(?:=(.*))?$/s.exec(word) ?? [];
    if (flag === "kubeconfig") throw refused("it gives each pod its account's kubeconfig; remove --kubeconfig");
    const value = flag && (attached ?? words.shift());
    if (flag === "bootstrap-kubeconfig") bootstrap = mountedSecret(value ?? "", container, pod);
    if (!flag) args.push(word);
  }
  const env = Object.fromEntries(Object.entries(variables).filter(([name]) => ownVariable.test(name)));
  return { args, env, bootstrap, withheld: Object.keys(variables).filter((name) => !ownVariable.test(name)) };
}

function mountedSecret(path: string, { volumeMounts }: Container, { volumes }: PodSpec): ContainerCommand["bootstrap"] {
  const mount = volumeMounts?.find(({ mountPath }) => posix.relative(mountPath, posix.dirname(path)) === "");
  const secret = volumes?.find(({ name }) => name === mount?.name)?.secret?.secretName;
  if (!secret) throw refused("--bootstrap-kubeconfig must name a key of a mounted Secret");
  return { secret, key: posix.basename(path) };
}

function refused(why: string): Problem {
  return new Problem("NotRunnable", `the sandbox cannot start this container: ${why}`);
}
