import { plan } from "../../../shared/scheduling/plan.ts";
import { inputOf, planFor, pods, pool, priceOf } from "./fixtures.ts";
import { violations } from "./validator.ts";

const times = (length, each) => Array.from({ length }, (_, index) => each(index));
const teamPool = (team) => pool(`team${team}`, { labels: { team: `team${team}` } });
const ofTeam = (team, count, app, requests) =>
  pods(count, `team${team}-${app}`, { ...requests, nodeSelector: { team: `team${team}` } });

describe("sixty pools, each with workloads of its own", () => {
  const workloadsOf = (team) =>
    times(12, (app) => ofTeam(team, 2, app, { cpu: `${300 + 130 * app + team}m`, memory: "512Mi" })).flat();
  const pools = times(60, teamPool);
  const oneByOne = () =>
    pools.reduce((sum, each, team) => sum + priceOf(planFor(workloadsOf(team), { pools: [each] })), 0);

  test.each([
    ["alone", []],
    ["beside a pod that any pool could take", pods(1, "anywhere", { cpu: "10m", memory: "1Mi" })],
  ])("cost about as much as when each is planned by itself: %s", (_, more) => {
    expect(priceOf(planFor([...times(60, workloadsOf), more], { pools }))).toBeLessThan(oneByOne() * 1.05);
  });
});

test("pools with no pod in common still share a quota", () => {
  const quota = { description: "the quota", remaining: 24, charge: (_pool, { size }) => size.vcpus };
  const waiting = times(2, (team) => ofTeam(team, 16, "web"));
  const input = inputOf(waiting, { pools: times(2, teamPool), limits: [quota] });
  const planned = plan(input);
  expect(violations(input, planned)).toEqual([]);
  expect(planned.unschedulable).toHaveLength(8);
});

test("pools that refuse a pod in the same words are named together", () => {
  const pools = [...times(3, (at) => pool(`plain${at}`)), teamPool(0)];
  const [{ reason }] = planFor(ofTeam(9, 1, "web"), { pools }).unschedulable;
  expect(reason).toBe(
    "needs team=team9; pool plain0 does not set that label (likewise pools plain1, plain2). " +
      "Needs team=team9; pool team0 offers only team0",
  );
});
