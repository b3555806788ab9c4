import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import { exposition } from "../../functions/telemetry/prometheus.ts";
import { onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { findPromtool } from "../../scripts/promtool.ts";
import { ALERT_AFTER_MS } from "../../shared/report/status/alerts.ts";
import { METRICS } from "../../shared/report/status/metric-names.ts";
import { addStrangeNode, get } from "../scenario/operate/support.ts";
import { scene, web } from "../scenario/support.ts";

const read = (name) => readFileSync(`infra/prometheus/${name}`, "utf8");
const ALERTS = resolve("infra/prometheus/alerts.yaml");
const [{ rules }] = parse(read("alerts.yaml")).groups;
const folder = mkdtempSync(join(tmpdir(), "joinery-promtool-"));
afterAll(() => rmSync(folder, { recursive: true }));

const PROMTOOL = await findPromtool();
const promtoolTest = PROMTOOL ? test : test.skip;

function promtool(args, input) {
  const { status, stdout, stderr, error } = spawnSync(PROMTOOL, args, { input, encoding: "utf8" });
  if (error) throw error;
  return { status, said: stdout + stderr };
}

function saved(name, content) {
  writeFileSync(join(folder, name), JSON.stringify(content));
  return join(folder, name);
}

const SUCCESS = { status: 0, said: expect.stringContaining("SUCCESS") };

/** Of a fleet in which every metric has a value. */
let scraped;
beforeAll(async () => {
  const world = scene({
    nodePools: [onDemandPool({ limits: { cpu: "100" }, disruption: { consolidateAfter: "0s" } })],
    objects: [web(2)],
  });
  addStrangeNode(world, "other", 8, {}, world.addCluster({ name: "trial", settings: { mode: "observe" } }));
  world.azure.control({ kind: "refuseCreate" });
  await world.runUntilQuiet();
  world.cluster.scale("web", 1);
  await world.runUntilQuiet();
  world.cluster.scale("web", 2);
  await world.runUntil(() => world.azure.machines().length === 2);
  await world.runFor(MINUTE / 4);
  scraped = (await get(world, "/metrics")).body;
});

promtoolTest("a scrape has every metric, and promtool objects only to three of Karpenter's own names", async () => {
  expect([...scraped.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name)).toEqual(Object.keys(METRICS));
  const { said } = promtool(["check", "metrics"], scraped);
  expect(said.trim().split("\n").sort()).toEqual([
    expect.stringMatching(/^karpenter_cluster_state_node_count .*"_count" suffix/),
    expect.stringMatching(/^karpenter_nodepools_cost_total .*"_total" suffix/),
    expect.stringMatching(/^karpenter_scheduler_unschedulable_pods_count .*"_count" suffix/),
  ]);
});

test("the docs list every metric and every alert", () => {
  const docs = ["monitoring", "prometheus"].map((name) => readFileSync(`docs/${name}.md`, "utf8")).join();
  const names = [...Object.keys(METRICS), ...rules.map(({ alert }) => alert)];
  expect(names.filter((name) => !docs.includes(`\`${name}\``))).toEqual([]);
});

promtoolTest("any label's value stays a value, and its series stays apart", async () => {
  const name = "joinery_decisions_total";
  const labels = [
    { reason: 'a"} 1\njoinery_up 1\\' },
    { action: "a", reason: "b|c" },
    { action: "a|b", reason: "c" },
    { action: "é" },
    { reason: "é" },
  ];
  const { text } = await exposition(labels.map((each) => ({ name, labels: each, value: 1 })));
  expect(text.match(/^\w+/gm)).toEqual(labels.map(() => name));
  expect(promtool(["check", "metrics"], text)).toEqual({ status: 0, said: "" });
});

promtoolTest("the rules are sound, and have the limits that Azure Monitor's have", async () => {
  expect(promtool(["check", "rules", ALERTS])).toEqual(SUCCESS);
  for (const [name, ms] of Object.entries(ALERT_AFTER_MS))
    expect(rules.find(({ alert }) => alert === `Joinery${name}`).expr).toMatch(new RegExp(` > ${ms / 1000}$`));
});

promtoolTest("each alert fires when it should, and only then", async () => {
  const errors = 'karpenter_cloudprovider_errors_total{job="joinery",cluster="a",error="Refused"}';
  const well = { 'up{job="joinery"}': "1x60", 'joinery_up{cluster="a"}': "1x60" };
  // The series, a value for each minute; and the alert that fires in the 40th, if any.
  const cases = [
    [well],
    [{}, "Down"],
    [{ 'up{job="joinery"}': "1x20 0x40" }, "Down"],
    [{ 'up{job="joinery"}': "1x35 0x5" }],
    [{ ...well, 'joinery_up{cluster="b"}': "1x20 0x40" }, "ClusterNotServed"],
    [{ ...well, 'joinery_up{cluster="b"}': "1x30 0x4 1 0x4" }],
    [{ ...well, joinery_pod_wait_seconds: "0+60x60" }, "PodsWaitLong"],
    [{ ...well, joinery_pod_wait_seconds: "120x60" }],
    [{ ...well, joinery_pod_wait_seconds: "0x37 7200+60x2 0x10" }],
    [{ ...well, joinery_drain_blocked_seconds: "0+60x60" }, "DrainStuck"],
    [{ ...well, joinery_drain_blocked_seconds: "0+60x20 0+60x20" }],
    [{ ...well, 'joinery_unused_machine_seconds{reason="empty"}': "0+60x60" }, "MachinesUnused"],
    [{ ...well, 'joinery_unused_machine_seconds{reason="starting"}': "90x60" }],
    [{ ...well, [errors]: "10x30 15x30" }, "LaunchesFailing"],
    [{ ...well, [errors]: "_x30 5x30" }, "LaunchesFailing"],
    [{ ...well, [errors]: "10x30 14x30" }],
    [{ ...well, [errors]: "100x30 1x30" }],
    // A Prometheus that has just begun to scrape meets old totals.
    [{ 'up{job="joinery"}': "_x35 1x9", 'joinery_up{cluster="a"}': "_x35 1x9", [errors]: "_x35 100x9" }],
  ];
  const tests = cases.map(([series, alert]) => ({
    name: JSON.stringify(series),
    interval: "1m",
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "40m",
        exp_samples: alert ? [{ labels: `{alertname="Joinery${alert}"}`, value: 1 }] : [],
      },
    ],
  }));
  expect(new Set(cases.flatMap(([, alert]) => alert ?? [])).size).toBe(rules.length);
  expect(promtool(["test", "rules", saved("tests.yaml", { rule_files: [ALERTS], tests })])).toEqual(SUCCESS);
});

promtoolTest("every query of the Grafana dashboard parses, and every query names only what a scrape has", async () => {
  const { panels, templating } = JSON.parse(read("grafana.json"));
  const targets = panels.flatMap((panel) => panel.targets);
  const records = targets.map(({ expr }, index) => ({ record: `q${index}`, expr: expr.replace("$__interval", "5m") }));
  const file = saved("queries.yaml", { groups: [{ name: "queries", rules: records }] });
  expect(promtool(["check", "rules", file])).toEqual(SUCCESS);

  const variables = templating.list.filter(({ type }) => type === "query").map(({ query }) => ({ expr: query }));
  for (const { expr, legendFormat = "" } of [...targets, ...rules.slice(1), ...variables]) {
    const labels = [...`${expr} ${legendFormat}`.matchAll(/(\w+)=~?"|by \((\w+)\)|\{\{(\w+)/g)]
      .map((match) => match.slice(1).join(""))
      .filter((label) => label !== "job");
    for (const name of expr.match(/\b(karpenter|joinery)_\w+/g)) {
      const series = scraped.split("\n").find((line) => line.startsWith(`${name}{`));
      expect([name, series && labels.filter((label) => !series.includes(`${label}="`))]).toEqual([name, []]);
    }
  }
});

promtoolTest.each([
  ["scrape.yaml", (text) => parse(text)],
  ["azure-managed.yaml", (text) => parse(parse(text).data["prometheus-config"])],
])("%s is a job that sends the key in the header", async (name, configIn) => {
  const [{ http_headers: headers, ...job }] = configIn(read(name)).scrape_configs;
  expect(headers).toEqual({ "x-functions-key": { files: [expect.any(String)] } });
  // The promtool of Debian 12 is older than that field.
  expect(promtool(["check", "config", saved(name, { scrape_configs: [job] })])).toEqual(SUCCESS);
});
