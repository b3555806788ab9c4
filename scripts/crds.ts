// Writes the chart's CRDs from the schemas in shared/api.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { stringify } from "yaml";
import { crds } from "../shared/api/resources/crds.ts";
import { ROOT } from "./paths.js";

const folder = join(ROOT, "infra/chart/files/crds");
mkdirSync(folder, { recursive: true });

for (const crd of crds()) {
  const filepath = join(folder, `${crd.metadata.name}.yaml`);
  const yaml = stringify(crd, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" });
  const text = `# Written by \`npm run crds\` from shared/api. Do not edit.\n${yaml}`;
  writeFileSync(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
}
