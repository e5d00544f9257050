import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// The control planes and kubectl are Go programs, which spend a good part of their time collecting garbage.
process.env.GOGC ??= "400";
// No test cuts the power, so etcd need not wait for the disk.
process.env.ETCD_UNSAFE_NO_FSYNC ??= "true";

// Files share a worker's modules, which spares loading the whole product for each.
const patient = { testTimeout: 120_000, hookTimeout: 120_000, isolate: false };

/** Folders with a project and a script of their own. */
const ownProjects = ["test/compat/**", "test/package/**", "test/chaos/**", "test/guides/**"];

/** Files that take minutes whatever the machine. One that started last would run alone. */
const longest = ["guides.test", "destinations.flow", "chaos.test", "curations.flow", "deletion.flow", "upgrade.flow"];

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const first = longest.flatMap((name) => files.filter(({ moduleId }) => moduleId.includes(`/${name}`)));
    return [...new Set([...first, ...(await super.sort(files))])];
  }
}

export default defineConfig({
  test: {
    // Most of a cluster test is waiting, so more files than cores run at once.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["**/*.{integration,cluster,flow}.test.ts", ...ownProjects],
          ...patient,
        },
      },
      { test: { name: "integration", include: ["test/**/*.integration.test.ts"], ...patient } },
      {
        test: {
          name: "cluster",
          include: ["test/**/*.cluster.test.ts"],
          globalSetup: "test/support/shared-plane.ts",
          ...patient,
        },
      },
      { test: { name: "flows", include: ["test/**/*.flow.test.ts"], ...patient } },
      { test: { name: "package", include: ["test/package/**/*.test.ts"], testTimeout: 300_000, hookTimeout: 600_000 } },
      { test: { name: "chaos", include: ["test/chaos/**/*.test.ts"], exclude: ["**/soak.test.ts"], ...patient } },
      { test: { name: "soak", include: ["test/chaos/soak.test.ts"], ...patient } },
      { test: { name: "guides", include: ["test/guides/**/*.test.ts"], ...patient } },
      { test: { name: "compat", include: ["test/compat/**/*.test.ts"], ...patient } },
    ],
  },
});
