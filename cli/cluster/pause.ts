import { clusterNames, setPaused } from "../../shared/reconcile/store/registry.ts";
import { mapConcurrent } from "../../shared/util/concurrent.ts";
import { messageOf } from "../../shared/util/text.ts";
import { connect, type ConnectOptions } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { NO_CLUSTERS } from "../inspect/status-text.ts";
import { print } from "../terminal.ts";
import { registered } from "./entries.ts";

interface Options extends ConnectOptions {
  all?: true;
  output: "text" | "json";
}

/** `pause` and `resume`. An entry that cannot be written holds up no other. */
export const switchPause = (paused: boolean) => async (name: string | undefined, options: Options) => {
  if (!name === !options.all) throw new UsageError("Name one cluster, or give --all for the whole fleet.");
  const deployment = await connect(options);
  const names = name ? [(await registered(deployment, name)).name] : await clusterNames(deployment.blobs);
  const problems: string[] = [];
  const switched = await mapConcurrent(names, (each) =>
    setPaused(deployment.blobs, each, paused, Date.now()).then(
      ({ pausedAt }) => [{ name: each, paused, pausedAt }],
      (error: unknown) => (problems.push(`${each} was not ${paused ? "paused" : "resumed"}: ${messageOf(error)}`), []),
    ),
  );
  print(options.output, { clusters: switched.flat() }, ({ clusters }) => {
    const lines = clusters.map((each) => `${each.name}: ${paused ? `paused since ${each.pausedAt}` : "not paused"}`);
    const effect = paused ? "disruption stops. Launches and repair go on." : "disruption goes on.";
    return names.length === 0 ? NO_CLUSTERS : [...lines, `From the next pass, within a minute, ${effect}`].join("\n");
  });
  if (problems.length > 0) throw new Error(problems.join("\n"));
};
