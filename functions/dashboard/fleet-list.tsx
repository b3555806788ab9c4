import { useState } from "preact/hooks";
import type { ClusterStatus } from "../../shared/report/answers.ts";
import { troubledFirst } from "../../shared/report/status/states.ts";
import { counted, dollars, hasWords, monthly, sumOfPrices } from "../../shared/report/words.ts";
import { Badge, SearchBox, useFirst } from "./parts.tsx";

/** No cluster has such a name. */
export const SPEND = "/spend";
/** More than these do not fit on a screen. */
const FEW = 12;

const ClusterLink = ({ cluster, isChosen }: { cluster: ClusterStatus; isChosen: boolean }) => {
  const { name, mode, health, totals } = cluster;
  const quietState = mode === "observe" ? mode : cluster.pausedAt ? "paused" : undefined;
  const state = health === "ok" ? quietState : health;
  return (
    <a href={`#${name}`} aria-current={isChosen}>
      <span>
        <strong>{name}</strong>
        {state && <Badge state={state} />}
      </span>
      <span class="quiet">
        {totals ? `${counted(totals.nodes, "node")} · ${dollars(totals.pricePerHour)}/h` : "No report yet"}
        {totals?.pendingPods ? <span class="warn"> · {totals.pendingPods}&nbsp;pending</span> : null}
      </span>
    </a>
  );
};

export function FleetList({ clusters, chosen }: { clusters: ClusterStatus[]; chosen: string }) {
  const totals = clusters.flatMap((cluster) => cluster.totals ?? []);
  const nodes = totals.reduce((sum, each) => sum + each.nodes, 0);
  const [filter, setFilter] = useState("");
  const isLong = clusters.length > FEW;
  const isFound = hasWords(filter);
  const matching = clusters.filter(({ name, health, mode }) => isFound(`${name} ${health} ${mode}`));
  const [shown, more] = useFirst(isLong ? troubledFirst(matching) : clusters, 50);
  return (
    <nav aria-label="Fleet">
      <p>
        <strong>{counted(clusters.length, "cluster")}</strong>
        <span class="quiet">
          {counted(nodes, "node")} · {monthly(sumOfPrices(totals))} a month
        </span>
      </p>
      <div>
        <a href={`#${SPEND}`} aria-current={chosen === SPEND}>
          <strong>Spend</strong>
          <span class="quiet">Where it went, and what to save</span>
        </a>
        {isLong && <SearchBox label="Filter clusters" placeholder="Cluster name" text={filter} onText={setFilter} />}
        {shown.map((cluster) => (
          <ClusterLink key={cluster.name} cluster={cluster} isChosen={cluster.name === chosen} />
        ))}
        {more}
      </div>
    </nav>
  );
}
