import type { ClusterStatus } from "../../shared/report/answers.ts";
import type { Estimate, Report } from "../../shared/report/status/stored.ts";
import {
  agentPoolWords,
  amount,
  counted,
  dollars,
  estimateWords,
  figure,
  monthly,
  percentUsed,
  span,
} from "../../shared/report/words.ts";
import { History } from "./charts.tsx";
import { Blocked, Journal, Launches, Pending, Pools, Quota, Room } from "./lists.tsx";
import { Nodes } from "./nodes.tsx";
import { Badge, Bar, Card, Notice, Now, Tile } from "./parts.tsx";

function Totals({ totals }: Pick<Report, "totals">) {
  const fullness = (resource: "cpu" | "memory", title: string) => (
    <Tile title={title} value={`${percentUsed(totals, resource)}%`}>
      <Bar percent={percentUsed(totals, resource)} label={title} tone={resource} />
      {amount(resource, totals.requested[resource])} of {amount(resource, totals.allocatable[resource])}
    </Tile>
  );
  return (
    <div class="tiles">
      <Tile title="Nodes" value={figure(totals.nodes)}>
        {figure(totals.managedNodes)} by Joinery · {counted(totals.requested.pods, "pod")}
      </Tile>
      <Tile title="Price per hour" value={dollars(totals.pricePerHour)}>
        {monthly(totals.pricePerHour)} a month
        {totals.unpricedNodes > 0 && `, without ${counted(totals.unpricedNodes, "node")} of unknown price`}
      </Tile>
      {fullness("cpu", "CPU requested")}
      {fullness("memory", "Memory requested")}
    </div>
  );
}

const EstimateCard = ({ estimate }: { estimate: Estimate }) => (
  <Card title="The same pods under Joinery">
    <p class="summary">{estimateWords(estimate)}</p>
    <p class="chips">
      {estimate.sizes.map(({ nodes, size, capacityType, pool }) => (
        <span class="badge" title={`Pool ${pool}`}>
          {nodes} × {size} {capacityType === "spot" && "spot"}
        </span>
      ))}
    </p>
    {estimate.notes.map((note) => (
      <p class="quiet">{note}</p>
    ))}
  </Card>
);

export function ClusterView({ cluster, nowMs }: { cluster: ClusterStatus; nowMs: number }) {
  const { name, mode, health, problem, lastPassAtMs, totals, estimate, quota, agentPools } = cluster;
  const { nodes = [], pools = [], pending = [], launches = [], blocked = [], warnings = [] } = cluster;
  return (
    <Now value={nowMs}>
      <header class="heading">
        <h2>{name}</h2>
        <Badge state={health} />
        {mode === "observe" && <Badge state={mode} />}
        {cluster.pausedAt && <Badge state="paused" />}
        {lastPassAtMs !== undefined && <span class="quiet">Last pass {span(nowMs - lastPassAtMs)} ago</span>}
      </header>
      {problem && <Notice tone={health === "waiting" ? "warn" : "bad"}>{problem}</Notice>}
      {warnings.map((warning) => (
        <Notice tone="warn">{warning}</Notice>
      ))}
      {totals && (
        <>
          <Totals totals={totals} />
          {agentPools && <p class="quiet">{agentPoolWords(agentPools)}</p>}
          {estimate && <EstimateCard estimate={estimate} />}
          <History samples={cluster.history ?? []} nowMs={nowMs} />
          <Nodes nodes={nodes} />
          <div class="pair">
            <div>
              <Pending groups={pending} count={totals.pendingPods} />
              {launches.length > 0 && <Launches launches={launches} />}
              <Pools pools={pools} />
              {cluster.room && <Room rows={cluster.room} />}
              {blocked.length > 0 && <Blocked blocks={blocked} nowMs={nowMs} />}
              <Quota regions={quota} />
            </div>
            <Journal entries={cluster.journal ?? []} />
          </div>
        </>
      )}
    </Now>
  );
}
