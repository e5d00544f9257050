import { expect } from "vitest";
import { fleetsync as command } from "../../support/cli.ts";
import { configMapFiles, yaml } from "../../support/manifests.ts";

const secret = (name, rest) => `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\n${rest}\n`;

export const secrets = [
  {
    name: "a Secret's value that a typo made a key is shown nowhere",
    async run({ subscribe, fleetsync, expectOutcome }) {
      const app = await subscribe({
        ...configMapFiles(1),
        "app/spaceless.yaml": secret("spaceless", "stringData: {password:hunter2}"),
        "app/outdented.yaml": secret("outdented", "stringData:\n  token: first\nhunter2+rest:"),
        "app/env/kustomization.yaml": yaml({ secretGenerator: [{ name: "wrapped", envs: [".env"] }] }),
        "app/env/.env": "TOKEN=first\nhunter2+rest\n",
      });
      await expectOutcome(app.readiness.bind(app), expect.stringMatching(/yaml.*Secret.*It is not shown/));
      // Neither the next typo nor the correction of the last one shows it in a plan.
      await app.pause();
      await app.repository.commit({
        "app/spaceless.yaml": secret("spaceless", "stringData: {password: hunter2}"),
        "app/outdented.yaml": secret("outdented", "stringData: {token:hunter2}"),
      });
      const env = { KUBECONFIG: app.hub.cluster.kubeconfig };
      const plan = await command(["plan", "-n", app.namespace, "app"], { env });
      expect(plan.stdout, plan.stderr).toContain("It is not shown");
      const shown = [await app.get(), await app.hub.list("Event"), await fleetsync("status", "app"), plan];
      expect(JSON.stringify(shown)).not.toContain("hunter2");
    },
  },
];
