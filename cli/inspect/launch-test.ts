import { planLaunchTest, type LaunchTest } from "../../shared/reconcile/operator/launch-test/plan.ts";
import { runLaunchTest } from "../../shared/reconcile/operator/launch-test/run.ts";
import { inspect } from "../../shared/reconcile/read/inspect.ts";
import { clusterNames } from "../../shared/reconcile/store/registry.ts";
import type { Check } from "../../shared/report/answers.ts";
import { dollars, offeringWords } from "../../shared/report/words.ts";
import { registered } from "../cluster/entries.ts";
import { connect, type ConnectOptions, type Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { interruption } from "../interrupt.ts";
import { asOperator, confirm } from "../operator.ts";
import { print, printError, wrapped } from "../terminal.ts";
import type { AskOptions } from "./call.ts";
import { checkLines, tallyOf } from "./doctor-text.ts";

export type LaunchTestOptions = AskOptions & ConnectOptions & { kubeconfig?: string; context?: string; yes?: true };

async function onlyCluster({ blobs }: Deployment): Promise<string> {
  const [name, ...others] = await clusterNames(blobs);
  if (name && others.length === 0) return name;
  throw new UsageError("Name the cluster with --cluster. `joinery cluster list` shows those that are registered.");
}

function offer({ facts, choice: { instanceType, offering, template }, pricePerHour }: LaunchTest, pool: string) {
  const what = `${template.kind.noun} of NodePool ${pool} in cluster ${facts.cluster.name}`;
  const size = offeringWords({ size: instanceType.name, capacityType: offering.capacityType });
  return `This has the app launch one ${what}: ${size}, at ${dollars(pricePerHour, 3)} an hour. Its Node is tainted against your pods, and is deleted when the checks end, or after an hour at most.`;
}

async function agree(test: LaunchTest, pool: string, { yes, output }: LaunchTestOptions): Promise<void> {
  const text = offer(test, pool);
  if (!yes && (output === "json" || !process.stdin.isTTY))
    throw new UsageError(`${text} Nothing was launched. Add --yes to go ahead.`);
  if (output === "text") print(output, text, (each) => `${wrapped(each).join("\n")}\n`);
  if (!yes && !(await confirm("Launch it? [y/N] "))) throw new Error("Nothing was launched.");
}

export async function launchTest(pool: string, options: LaunchTestOptions): Promise<void> {
  const deployment = await connect(options);
  const cluster = await registered(deployment, options.cluster ?? (await onlyCluster(deployment)));
  await asOperator(deployment, cluster, options, async (ports) => {
    const test = planLaunchTest((await inspect(ports, cluster)).facts, pool, ports.randomText(10));
    if ("problem" in test) throw new UsageError(test.problem);
    await agree(test, pool, options);

    const signal = interruption();
    signal.onabort = () => printError("Interrupted. Removing the node first ...");
    const checks: Check[] = [];
    await runLaunchTest(ports, test, signal, (check) => {
      checks.push({ cluster: cluster.name, ...check });
      if (options.output === "text") print("text", check, (each) => checkLines(each).join("\n"));
    });
    const healthy = checks.every(({ result }) => result !== "failed");
    print(options.output, { healthy, checks }, () => `\n${tallyOf(checks)}`);
    if (!healthy) process.exitCode = 1;
  });
}
