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
} from "../../shared/report/words.ts";
import { History } from "./charts.tsx";
import { Journal } from "./journal.tsx";
import { Blocked, Launches, Pools, Quota, Room } from "./lists.tsx";
import { Nodes } from "./nodes.tsx";
import { Badge, Bar, Card, Notice, Tile } from "./parts.tsx";
import { Pending } from "./pending.tsx";
import { Prose, Since } from "./time.tsx";

function Totals({ totals }: Pick<Report, "totals">) {
  const fullness = (resource: "cpu" | "memory" | "gpus", title: string) => (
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
      {totals.allocatable.gpus > 0 && fullness("gpus", "GPUs requested")}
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

/** `atMs` is when the app answered. */
export function ClusterView({ cluster, atMs, isLate }: { cluster: ClusterStatus; atMs: number; isLate: boolean }) {
  const { name, mode, health, problem, lastPassAtMs, totals, estimate, quota, agentPools } = cluster;
  const { nodes = [], pools = [], pending = [], launches = [], blocked = [], warnings = [] } = cluster;
  return (
    <>
      <header class="heading">
        <h2>{name}</h2>
        <Badge state={isLate ? "unknown" : health} />
        {mode === "observe" && <Badge state={mode} />}
        {cluster.pausedAt && <Badge state="paused" />}
        {lastPassAtMs !== undefined && (
          <span class="quiet">
            Last pass <Since atMs={lastPassAtMs} /> ago
          </span>
        )}
      </header>
      {problem && (
        <Notice tone={health === "waiting" ? "warn" : "bad"}>
          <Prose text={problem} />
        </Notice>
      )}
      {cluster.alerts?.map(({ detail }) => (
        <Notice tone="bad">{detail}</Notice>
      ))}
      {warnings.map((warning) => (
        <Notice tone="warn">
          <Prose text={warning} />
        </Notice>
      ))}
      {totals && (
        <>
          <Totals totals={totals} />
          {agentPools && <p class="quiet">{agentPoolWords(agentPools)}</p>}
          {estimate && <EstimateCard estimate={estimate} />}
          <History samples={cluster.history ?? []} nowMs={atMs} />
          <Nodes nodes={nodes} />
          <div class="pair">
            <div>
              <Pending groups={pending} count={totals.pendingPods} />
              {launches.length > 0 && <Launches launches={launches} />}
              <Pools pools={pools} />
              {cluster.room && <Room rows={cluster.room} />}
              {blocked.length > 0 && <Blocked blocks={blocked} />}
              <Quota regions={quota} />
            </div>
            <Journal entries={cluster.journal ?? []} />
          </div>
        </>
      )}
    </>
  );
}
