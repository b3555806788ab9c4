import { join, relative } from "node:path";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import type { Cluster } from "../../shared/api/cluster.ts";
import { shellWord } from "../../shared/util/text.ts";
import type { Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { plain } from "../terminal.ts";

/** What stands in the command for a value that the environment did not give. */
const UNKNOWN = { functionsUrl: "JOINERY_APP_URL", principalID: "JOINERY_PRINCIPAL_ID" };

function pathTo(file: string): string {
  const fromHere = relative(process.cwd(), join(ROOT, file));
  return fromHere.startsWith("..") ? join(ROOT, file) : `./${fromHere}`;
}

/** The chart's values that must match the registry. */
function valuesOf(cluster: Cluster, deployment: Deployment) {
  const { functionsUrl = UNKNOWN.functionsUrl, principalID = UNKNOWN.principalID } = deployment;
  return {
    clusterName: cluster.name,
    functionsUrl,
    mode: cluster.mode,
    relay: { serviceAccount: cluster.relay.serviceAccount },
    app: { entraObjectId: cluster.access.kind === "entra" ? principalID : "" },
  };
}

const unknownIn = (text: string) => Object.values(UNKNOWN).filter((word) => text.includes(word));

/** A file goes into Git unread, so it may hold no placeholder. */
export function knownValues(cluster: Cluster, deployment: Deployment) {
  const values = valuesOf(cluster, deployment);
  const unknown = unknownIn(JSON.stringify(values));
  if (unknown.length > 0) throw new UsageError(`Set ${unknown.join(" and ")} to what \`azd env get-values\` shows.`);
  return values;
}

/** The arguments of `helm` that install the chart with those values. */
export function helmArguments(cluster: Cluster, deployment: Deployment): string[] {
  const values = Object.entries(valuesOf(cluster, deployment)).flatMap(([key, value]) =>
    typeof value === "string" ? `${key}=${value}` : Object.entries(value).map((inner) => `${key}.${inner.join("=")}`),
  );
  return [
    ...["upgrade", "--install", "joinery", pathTo("infra/chart")],
    ...["--namespace", cluster.relay.namespace, "--create-namespace"],
    // Or an upgrade would drop the values that the operator has added, such as conversion.enabled.
    "--reset-then-reuse-values",
    ...values.flatMap((value) => ["--set-string", value]),
    ...["--set-file", `relay.bundle=${pathTo("dist/relay.packed")}`],
  ];
}

export const shellCommand = (args: string[]): string =>
  ["helm", ...args.map(shellWord)].join(" ").replaceAll(" --set", " \\\n  --set");

export const chartMustChange = (before: Cluster, after: Cluster, deployment: Deployment): boolean =>
  helmArguments(before, deployment).join() !== helmArguments(after, deployment).join();

export async function helmFor(cluster: Cluster, deployment: Deployment) {
  await ensureBuilt("relay");
  const helm = helmArguments(cluster, deployment);
  const command = shellCommand(helm.map(plain));
  const unknown = unknownIn(command);
  const note = `\n\nReplace ${unknown.join(" and ")} with what \`azd env get-values\` shows.`;
  return { helm, text: command + (unknown.length > 0 ? note : "") };
}
