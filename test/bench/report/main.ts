// What people wait for: the report in a pass, each route of `status`, the commands that ask it, and the dashboard.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { convertCalls } from "../../../functions/http/convert-calls.ts";
import { pendingPod } from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { largeWorld } from "../scale/large-world.ts";
import { cpuMs, show, sizeOf } from "./measure.ts";
import { timeObserving } from "./observing.ts";
import { timePasses } from "./passes.ts";
import { serving } from "./served.ts";
import { timeCommands, timePage, timeRoutes } from "./views.ts";

const OPTIONS = {
  nodes: { type: "string", default: "20,5000" },
  clusters: { type: "string", default: "1000" },
  only: { type: "string", default: "" },
  save: { type: "string" },
};

export async function run(args) {
  const { nodes, clusters, only, save } = parseArgs({ args, options: OPTIONS }).values;
  const wants = (part) => new RegExp(only).test(part);
  const folderFor = (name) => save && (mkdirSync(join(save, name), { recursive: true }), join(save, name));
  const parts = Object.entries(PARTS).filter(([name]) => wants(name));
  for (const count of parts.length > 0 ? nodes.split(",") : []) {
    console.log(`${count} nodes, half empty, with spreads, anti-affinity and PDBs`);
    const world = await reported(Number(count));
    for (const [, time] of parts) await time(world, folderFor(count));
  }
  if (wants("fleet")) await timeFleet(Number(clusters), folderFor("fleet"));
}

/** A cluster that has had a pass, and gets no other. */
async function reported(nodes) {
  const world = await largeWorld({ nodes, full: 0.45, constrained: true });
  world.host.switches.relay = false;
  world.cluster.add(pendingPod("huge", { cpu: "500" }));
  await world.runFor(MINUTE);
  world.host.switches.timer = false;
  return world;
}

const nodeIn = ({ cluster }) => cluster.nodes().at(-1).metadata.name;
const press = (page, name) => page.getByRole("button", { name }).first().click();
const answered = (page, act) => Promise.all([page.waitForResponse(/cluster=/).then((it) => it.finished()), act()]);

const PARTS = {
  passes: timePasses,
  routes: (world) =>
    timeRoutes(world, [
      ...["", "?cluster=main", "/metrics", "/journal", "/demand", "/spend?by=workload", "/pending?search=huge"],
      ...["/explain?kind=pod&name=huge", `/explain?kind=node&name=${nodeIn(world)}`, "/doctor", "/savings"],
    ]),
  commands: (world, saveIn) =>
    serving(world, (app) => {
      const explaining = ["explain pod huge", `explain node ${nodeIn(world)}`];
      const commands = ["status", "status -c main", "status -o json", "journal", "spend --by workload", "doctor"];
      return timeCommands(app, [...commands, ...explaining], saveIn);
    }),
  dashboard: (world, saveIn) =>
    serving(world, (app) => {
      const steps = {
        "showing more nodes": (page) => page.getByLabel("Node capacity").locator(".more").evaluateAll(clickAll),
        refreshing: (page) => answered(page, () => press(page, "Refresh")),
        "finding a node": (page) => page.getByLabel("Filter nodes").pressSequentially(nodeIn(world).slice(-9)),
      };
      return timePage(app, steps, saveIn);
    }),
  convert: timeConversion,
  observe: timeObserving,
};
const clickAll = (buttons) => buttons.forEach((button) => button.click());

async function timeConversion({ cluster }) {
  const request = { uid: "1", desiredAPIVersion: "karpenter.sh/v1beta1", objects: cluster.claims() };
  const body = Buffer.from(
    JSON.stringify({ apiVersion: "apiextensions.k8s.io/v1", kind: "ConversionReview", request }),
  );
  const beforeMs = cpuMs();
  const { jsonBody } = await convertCalls()({ body: [body] });
  JSON.stringify(jsonBody);
  if (jsonBody.response.convertedObjects?.length !== request.objects.length) throw new Error("Claims were lost.");
  show("convert, for a list of every claim", cpuMs() - beforeMs, sizeOf(body.length));
}

/** The clusters' blobs are copies of one's. */
async function timeFleet(count, saveIn) {
  console.log(`${count} clusters of 20 nodes`);
  const world = await reported(20);
  const paths = world.blobs.list("").filter((path) => /\/main[/.]/.test(path));
  for (let index = 1; index < count; index++) {
    const name = `shop-${String(index).padStart(4, "0")}`;
    for (const path of paths)
      world.blobs.write(path.replace("main", name), world.blobs.read(path).text.replace('"main"', `"${name}"`));
  }
  await timeRoutes(world, ["", "?nodes=true", "?cluster=main", "/metrics", "/spend?by=cluster"]);
  await serving(world, async (app) => {
    await timeCommands(app, ["status"], saveIn);
    await timePage(
      app,
      {
        refreshing: (page) => answered(page, () => press(page, "Refresh")),
        "finding a cluster": (page) => page.getByLabel("Filter clusters").pressSequentially("0777"),
      },
      saveIn,
    );
  });
}
