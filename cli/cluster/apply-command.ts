import { connect, type ConnectOptions } from "../connect.ts";
import { readFiles } from "../manifests/files.ts";
import { indented, paint, print } from "../terminal.ts";
import { planApply, writePlanned } from "./apply.ts";
import { diffLines } from "./diff.ts";
import { entriesIn } from "./file.ts";
import { chartMustChange } from "./helm.ts";

interface Options extends ConnectOptions {
  filename: string[];
  dryRun?: true;
  kubeconfig?: string;
  output: "text" | "json";
}

const ACTIONS = { add: "added", change: "changed" };

export async function apply(options: Options): Promise<void> {
  const entries = entriesIn(await readFiles(options.filename));
  const deployment = await connect(options);
  const { planned, unlisted } = await planApply(deployment, entries, options.kubeconfig);
  const dryRun = options.dryRun ?? false;
  if (!dryRun) await writePlanned(deployment, planned);

  const clusters = planned.map(({ before, after, changes, notes }) => ({
    name: after.name,
    action: changes.length === 0 ? ("none" as const) : before ? ("change" as const) : ("add" as const),
    changes,
    chartMustChange: !before || chartMustChange(before, after, deployment),
    notes,
  }));
  print(options.output, { dryRun, clusters, unlisted }, (shown) =>
    [
      ...shown.clusters.flatMap(({ name, action, changes, chartMustChange, notes }) => [
        `${paint.bold(name)}: ${action === "none" ? "unchanged" : (dryRun ? "would be " : "") + ACTIONS[action]}`,
        ...indented([...diffLines(changes), ...notes]),
        ...indented(
          chartMustChange ? [`Its chart needs new values: see joinery cluster values ${name}, or helm ${name}.`] : [],
        ),
      ]),
      ...shown.unlisted.map((name) => `${paint.bold(name)}: not in the file, and left as it is`),
      ...(dryRun ? ["This was a dry run. Nothing was changed."] : []),
    ].join("\n"),
  );
}
