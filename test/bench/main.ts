// `npm run bench -- [SUITE] [FLAGS]`. A suite is a module whose `run` takes the flags and prints its results.
// It sets `process.exitCode` if a result is wrong or misses its target.
const SUITES = {
  plan: () => import("./plan.ts"),
  "plan-calls": () => import("./plan-calls.ts"),
  consolidation: () => import("./consolidation.ts"),
  commitments: () => import("./commitments.ts"),
  days: () => import("./days.ts"),
  headroom: () => import("./headroom.ts"),
  commands: () => import("./commands.ts"),
  report: () => import("./report/main.ts"),
  relay: () => import("./relay.ts"),
  spend: () => import("./spend.ts"),
  realised: () => import("./realised.ts"),
  small: () => import("./scale/small.ts"),
  calls: () => import("./scale/calls.ts"),
  large: () => import("./scale/large.ts"),
  huge: () => import("./scale/huge.ts"),
  aks: () => import("./scale/aks.ts"),
  fleet: () => import("./scale/fleet.ts"),
};

const args = process.argv.slice(2);
const isSuite = Object.hasOwn(SUITES, args[0] ?? "");
const suite = await SUITES[isSuite ? args.shift() : "plan"]();
try {
  await suite.run(args);
} catch (error) {
  if (!error.code?.startsWith?.("ERR_PARSE_ARGS")) throw error;
  console.error(`${error.message}\nThe suites are: ${Object.keys(SUITES).join(", ")}. See docs/performance.md.`);
  process.exitCode = 2;
}
