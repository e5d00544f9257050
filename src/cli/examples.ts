import type { Command } from "commander";

/** What `--help` shows under each command: a purpose, and the command line that serves it. The empty key is the program. */
export const examples: Record<string, Record<string, string>> = {
  "": {
    "Try it on a real local control plane": "fleetsync sandbox tour",
    "Install into the current cluster, and run the controllers": "fleetsync install && fleetsync run",
    "See what needs attention": "fleetsync status && fleetsync doctor",
  },
  install: {
    "Install, or upgrade to this release": "fleetsync install",
    "Keep the CRDs in Git instead": "fleetsync install --crds-only --print > crds.yaml",
  },
  uninstall: {
    "See what would go": "fleetsync uninstall --crds --dry-run",
    "Remove a managed cluster's agent": "fleetsync uninstall --agent --context east",
  },
  run: {
    "Run one of several replicas": "fleetsync run --leader-elect --listen 0.0.0.0:8080",
    "Serve the Subscriptions labelled fleetsync.io/shard=blue": "fleetsync run --shard blue",
    "Leave registration to OCM": "fleetsync run --controllers '*,-registration'",
  },
  doctor: { "Check the hub": "fleetsync doctor", "For a script": "fleetsync doctor -o json" },
  ui: { "See the whole fleet": "fleetsync ui", "See one team's part": "fleetsync ui -n team --port 9000" },
  completion: {
    "In ~/.bashrc": "source <(fleetsync completion bash)",
    "In ~/.zshrc, after compinit": "source <(fleetsync completion zsh)",
    "Once, for fish": "fleetsync completion fish > ~/.config/fish/completions/fleetsync.fish",
  },
  render: {
    "Check a folder before committing": "fleetsync render apps/shop",
    "See a tag of a repository": "fleetsync render https://git.example.com/platform.git --ref v1.4.0 --path apps/shop",
  },
  status: {
    "List every Subscription": "fleetsync status",
    "See one's objects and errors": "fleetsync status team/shop",
    "Fail a script unless all is well": "fleetsync status --exit-code",
    "Follow a rollout": "fleetsync status team/shop --watch",
  },
  plan: {
    "See what uncommitted work would do": "fleetsync plan --dir .",
    "The same, with no cluster": "fleetsync plan --offline --against main --hub-path hub",
    "Have the clusters try it": "fleetsync plan --dir . --verify",
    "Write a comment for a pull request": "fleetsync plan --ref raise-limits --base main -o markdown",
  },
  rollback: {
    "Go back to the previous good revision": "fleetsync rollback team/shop",
    "Follow the branch again, once it is fixed": "fleetsync rollback team/shop --unpin",
  },
  approve: {
    "Review what is held": "fleetsync approve team/shop --dry-run",
    "Release it from a script": "fleetsync approve team/shop --revision 3f2a9c1d07 --yes",
  },
  promote: {
    "Review what waits": "fleetsync promote production/shop --dry-run",
    "Release it from a script": "fleetsync promote production/shop --revision 3f2a9c1d07 --yes --wait",
  },
  sync: { "Sync now, and fail if that fails": "fleetsync sync team/shop --wait" },
  pause: { "Freeze a namespace's Subscriptions": "fleetsync pause -n team --all --wait" },
  resume: { "Resume by label, everywhere": "fleetsync resume -A -l tier=web" },
  "imagesets list": { "See what the console offers": "fleetsync imagesets list --visible" },
  "imagesets add": { "Offer a release that Git lacks": "fleetsync imagesets add 4.18.3 --arch aarch64" },
  "imagesets switch": { "See what moving to stable would change": "fleetsync imagesets switch stable --dry-run" },
  agent: {
    "Join a cluster to a hub":
      "fleetsync agent --context east --cluster-name east --bootstrap-kubeconfig bootstrap.yaml",
  },
  "clusters list": { "List the production clusters": "fleetsync clusters list -l environment=production" },
  "clusters export": { "Let plans with no cluster know the fleet": "fleetsync clusters export > clusters.yaml" },
  "clusters token": { "Invite a cluster": "fleetsync clusters token --ttl 30m > bootstrap.yaml" },
  "clusters accept": { "Accept one as soon as it asks": "fleetsync clusters accept east --wait 5m" },
  versions: { "See which clusters lack the newest synced release": "fleetsync versions --behind" },
  "upgrade plan": {
    "Check an upgrade before applying it": "fleetsync upgrade plan -f upgrade.yaml --strict",
  },
  "upgrade status": { "Follow one to its end": "fleetsync upgrade status fleet/spring --watch" },
  curations: { "See how a cluster's installation is going": "fleetsync curations east" },
  "curations retry": { "Resume at the step that failed": "fleetsync curations retry east" },
  curate: { "Run one step by hand": "fleetsync curate monitor-import east -n east" },
  "topology plan": {
    "See what an edited class would change": "fleetsync topology plan -f class.yaml -o out",
    "The same, with no cluster": "fleetsync topology plan -f class.yaml --offline --live current",
  },
  "alpha topology plan": { "As with clusterctl": "fleetsync alpha topology plan -f class.yaml -o out" },
  "get kubeconfig": { "Reach a workload cluster": "fleetsync get kubeconfig east > east.kubeconfig" },
  "generate yaml": {
    "Fill in a template": "CLUSTER_NAME=east fleetsync generate yaml --from template.yaml",
    "See which variables it needs": "fleetsync generate yaml --from template.yaml --list-variables",
  },
  "sandbox up": { "Start a hub with two clusters": "fleetsync sandbox up --clusters 2" },
  "sandbox down": { "Stop it and remove its data": "fleetsync sandbox down" },
  "sandbox snapshot": { "Save the hub's etcd": "fleetsync sandbox snapshot before" },
  "sandbox restore": { "Practise a recovery": "fleetsync sandbox restore before" },
  "sandbox tour": { "Watch a commit reach a cluster": "fleetsync sandbox tour" },
};

/** A command that only groups others shows the first example of each. */
export function addExamples(command: Command, path = ""): void {
  const pathOf = (child: Command): string => `${path} ${child.name()}`.trim();
  const shown = examples[path]
    ? Object.entries(examples[path])
    : command.commands.flatMap((child) => Object.entries(examples[pathOf(child)] ?? {}).slice(0, 1));
  const text = shown.map(([purpose, line]) => `  # ${purpose}\n  ${line}`).join("\n\n");
  if (text) command.addHelpText("after", `\nExamples:\n${text}`);
  for (const child of command.commands) addExamples(child, pathOf(child));
}
