import { spawnSync } from "node:child_process";
import { GUARDS, sourceWithout } from "./guards.ts";

const LONG_MS = 600_000;

function sim(...args: string[]) {
  const { status, stdout, stderr } = spawnSync(process.execPath, ["test/simulation/main.ts", ...args], {
    encoding: "utf8",
    timeout: LONG_MS,
  });
  const countOf = (name: string) => parseInt(stdout.split("\n").find((line) => line.includes(`  ${name}`)) ?? "0");
  return { status, stdout, stderr, countOf, violations: stdout.match(/^.* breaks ".*$/gm) ?? [] };
}

test(
  "200 seeds break no guarantee, though faults strike and every path is taken",
  () => {
    const { status, violations, countOf } = sim("--seeds", "200", "--jobs", "2");
    expect(violations).toEqual([]);
    expect(status).toBe(0);
    const faults = ["crash before", "crash after", "a write's reply", "a pass stalls", "the ledger is lost"];
    const more = [
      "the cluster is restored",
      "clocks are skewed",
      "a spot storm",
      "the app dies holding a Node",
      "the pod watch is stale",
    ];
    const paths = ["retire (RegistrationTimedOut)", "retire (Drifted)", "retire (Underutilized)", "retire (Empty)"];
    const rest = [
      "collect (Orphaned)",
      "rollBack",
      "pauses disruption",
      "adopts machines",
      "hands machines back",
      "hold (RivalAutoscaler)",
      "surge (Evicted)",
      "a stray attempt",
      "plan (StaticReplicas)",
      "plan (SpareRoom)",
      "request (CapacityBookingConsumed)",
      "retire (GivenBack)",
      "agent pools made",
      "AKS machines made",
    ];
    const lasting = [
      "the network is dead",
      "a start-up taint stays",
      "expireAfter is minutes",
      "runs KAITO",
      "claims devices",
    ];
    expect([...faults, ...more, ...lasting, ...paths, ...rest].filter((name) => countOf(name) === 0)).toEqual([]);
  },
  LONG_MS,
);

test(
  "a crash at every fourth side effect of each short story breaks none",
  () => {
    const { status, violations, stdout } = sim("--crashes", "--skip-bookkeeping", "--every", "4");
    expect(violations).toEqual([]);
    expect(status).toBe(0);
    expect(stdout.match(/crashed at [1-9]\d* points/g)).toHaveLength(51);
    expect(stdout).not.toContain("further off");
  },
  LONG_MS,
);

test("a seed replays exactly, whatever was played before it", () => {
  const storyOf = ({ stdout }) => /^Seed 3\n(.+\n)+/m.exec(stdout)![0];
  const alone = storyOf(sim("--seeds", "1", "--from", "3"));
  expect(alone).toContain("faults stop");
  expect(storyOf(sim("--seeds", "3", "--stories"))).toBe(alone);
});

test("the simulation notices a guard that is taken out", () => {
  const { status, stdout } = sim("--guards", "evicted");
  expect(stdout).toMatch(/Caught: pods are evicted, not deleted\n {2}termination.* breaks "pod budgets"/);
  expect(status).toBe(0);
});

test("each guard is in the source", () => {
  for (const guard of GUARDS) expect(() => sourceWithout(guard)).not.toThrow();
});
