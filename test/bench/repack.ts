// The whole of `joinery plan --repack`, from the built command's start to its end, on dumps as kubectl prints them.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { onDemandPool, oneOf } from "../../sandbox/simulate/builders.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import { LABEL } from "../../shared/api/names.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";
import { dumpOf } from "./dump.ts";

const asJson = (list) => JSON.stringify(list, null, 4);
const asYaml = ({ items }) =>
  `apiVersion: v1\nitems:\n${items.map((item) => dump([JSON.parse(JSON.stringify(item))], { seqNoIndent: true })).join("")}kind: List\n`;

function inPool(list) {
  for (const { kind, metadata } of list.items) if (kind === "Node") metadata.labels[LABEL.nodePool] = "general";
  const requirements = [oneOf(SIZE_LABEL.family, "D", "E", "F")];
  return { ...list, items: [...list.items, onDemandPool({ classKind: "AKSNodeClass", requirements, disruption: {} })] };
}

const FORMS = { JSON: asJson, YAML: asYaml, "JSON, in a NodePool": (list) => asJson(inPool(list)) };
const REPORT = "data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))";

export async function run(flags) {
  await ensureBuilt("cli");
  const folder = mkdtempSync(join(tmpdir(), "joinery-repack-"));
  const file = join(folder, "dump");
  for (const nodes of [20, 1000]) {
    for (const [form, textOf] of Object.entries(FORMS)) {
      writeFileSync(file, textOf(dumpOf(nodes)));
      const command = [
        join(ROOT, "dist/cli/main.js"),
        "plan",
        "--repack",
        "-f",
        file,
        "--aks-nodes",
        "machines",
        "-o",
        "json",
      ];
      const options = { encoding: "utf8", maxBuffer: 2 ** 28, env: { JOINERY_CATALOGS: folder } };
      const { stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT, ...command, ...flags], options);
      const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr);
      const { presentPricePerHour, pricePerHour } = JSON.parse(stdout);
      console.log(
        `${nodes} nodes, ${form}, ${Math.round(statSync(file).size / 2 ** 20)} MiB: ${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s of CPU, ` +
          `${Math.round(maxRSS / 1024)} MiB at most, $${presentPricePerHour} to $${pricePerHour}`,
      );
    }
  }
  rmSync(folder, { recursive: true });
}
