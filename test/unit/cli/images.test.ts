import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { addImages } from "../../../cli/manifests/images.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { catalogRows } from "../../../cli/catalog/choose.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { replay } from "../../../cli/replay/replay.ts";
import { parseDemand } from "../../../cli/replay/csv.ts";
import { azureClass, deployment, onDemandPool } from "../../../sandbox/simulate/builders.ts";

const dir = mkdtempSync(join(tmpdir(), "joinery-images-"));
afterAll(() => rmSync(dir, { recursive: true }));
const catalog = await catalogRows({});
// Dearest last.
const [ARM, NVME, SCSI] = ["Standard_D2pls_v5", "Standard_D4as_v6", "Standard_D16s_v5"];
const NVME_TOO = [{ name: "DiskControllerTypes", value: "SCSI, NVMe" }];

async function manifestsWith(definition, sizes = [NVME, SCSI], flag = "default=FILE") {
  const web = { apiVersion: "apps/v1", ...deployment("web", 1) };
  const text = JSON.stringify([azureClass(), onDemandPool({ sizes }), web]);
  const manifests = parseManifests([{ name: "all.json", text }]);
  const file = join(dir, "image.json");
  writeFileSync(file, JSON.stringify(definition ?? {}));
  await addImages([manifests], definition && [flag.replace("FILE", file)]);
  return manifests;
}

test.each([
  ["is not given", undefined, undefined, SCSI],
  ["has NVMe", { hyperVGeneration: "V2", features: NVME_TOO }, undefined, NVME],
  ["is as ARM sends it", { properties: { hyperVGeneration: "V2", features: NVME_TOO } }, undefined, NVME],
  ["is for x64", { hyperVGeneration: "V2", architecture: "x64", features: null }, [ARM, SCSI], SCSI],
])("plan and replay choose a size that boots an image whose definition %s", async (_, definition, sizes, size) => {
  const manifests = await manifestsWith(definition, sizes);
  const text = "at_s,workload,cpu_milli,memory_mib,gpus,replicas,run_s\n0,web,500,512,0,1,\n";
  const demand = { title: "day", rows: parseDemand({ name: "day.csv", text }), lengthS: 120 };

  const { nodeClaims, notes } = planManifests(manifests, catalog);
  const { machines } = await replay([{ name: "all", manifests }], demand, { catalog, seed: 1 });

  expect([nodeClaims, machines]).toMatchObject([[{ instanceType: size }], [{ size }]]);
  expect(notes.join().includes("--image")).toBe(!definition);
});

test.each([
  [{ hyperVGeneration: "V2" }, "FILE", "must be CLASS=FILE"],
  [{ hyperVGeneration: "V2" }, "other=FILE", "no AzureNodeClass other"],
  [{ name: "1.0.0" }, "default=FILE", "not an image's definition"],
  [{ hyperVGeneration: "V2", features: [{}] }, "default=FILE", "not an image's definition"],
])("%j as %s is refused", async (definition, flag, words) => {
  await expect(manifestsWith(definition, undefined, flag)).rejects.toThrow(words);
});
