import { useState } from "preact/hooks";
import type { Savings, Spend } from "../../shared/report/answers.ts";
import {
  bufferName,
  ESTIMATE,
  IDLE,
  moneyIn,
  NO_SAVINGS,
  percentOf,
  rowName,
  savingAmount,
  SAVINGS_OVERLAP,
} from "../../shared/report/spend/words.ts";
import { useAnswer } from "./api.ts";
import { Card, Choice, Empty, List, Notice, Tile, useFirst } from "./parts.tsx";
import { SpendChart, toneOf } from "./spend-chart.tsx";

const RANGES = ["1h", "24h", "7d", "30d", "400d"];
/** Longer ones read many pages, and hardly change. */
const REFRESHED = ["1h", "24h"];
const GROUPS = ["namespace", "workload", "pool", "cluster", "label"];

function Rows({ spend }: { spend: Spend }) {
  const [rows, more] = useFirst(spend.rows, 12);
  const money = moneyIn(spend);
  const line = (name: string, tone: string, dollars: number, net: number) => (
    <tr>
      <td>
        <span class={`key ${tone}`}>{name}</span>
      </td>
      <td>{money(dollars)}</td>
      <td>{money(net)}</td>
      <td class="quiet">{percentOf(dollars, spend.total)}</td>
    </tr>
  );
  return (
    <>
      <table class="spend">
        <thead>
          <tr>
            {["Name", "List", "Net", "Share"].map((title) => (
              <th>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => line(rowName(row), toneOf(spend, at), row.dollars, row.net))}
          {line(IDLE, "idle", spend.idle, spend.net.idle)}
          {spend.buffers.map((row) => line(bufferName(row), "", row.dollars, row.net))}
        </tbody>
      </table>
      {more}
    </>
  );
}

function SavingsCard({ apiKey, cluster }: { apiKey: string; cluster: string }) {
  const { value, error } = useAnswer<Savings>(apiKey, `/savings${cluster && `?cluster=${cluster}`}`);
  return (
    <Card title="What could be saved">
      {error && <Notice tone="bad">{error.message}</Notice>}
      {!error && !value && <Empty>Planning…</Empty>}
      {value?.notes.map((note) => (
        <Notice tone="warn">{note}</Notice>
      ))}
      <List items={value?.savings ?? []}>
        {(saving) => (
          <li>
            <span class="chips">
              <strong class="good">{savingAmount(saving)}</strong>
              {!cluster && <span class="quiet">{saving.cluster}</span>}
            </span>
            {saving.obstacle}
          </li>
        )}
      </List>
      {value && <Empty>{value.savings.length > 0 ? SAVINGS_OVERLAP : NO_SAVINGS}</Empty>}
    </Card>
  );
}

export function SpendPage({ apiKey, clusters, round }: { apiKey: string; clusters: string[]; round: number }) {
  const [cluster, setCluster] = useState("");
  const [since, setSince] = useState("24h");
  const [group, setGroup] = useState("namespace");
  const [label, setLabel] = useState("app");
  const query = new URLSearchParams({
    by: group === "label" ? `label:${label}` : group,
    since,
    ...(cluster && { cluster }),
  });
  const { value: spend, error } = useAnswer<Spend>(apiKey, `/spend?${query}`, REFRESHED.includes(since) ? round : 0);
  const money = moneyIn(spend ?? { total: 0 });

  return (
    <>
      <header class="heading">
        <h2>Spend</h2>
        <select aria-label="Cluster" onChange={(event) => setCluster(event.currentTarget.value)}>
          <option value="">All clusters</option>
          {clusters.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <Choice label="Period" options={RANGES} value={since} onChange={setSince} />
        <Choice label="Group by" options={GROUPS} value={group} onChange={setGroup} />
        {group === "label" && (
          <input
            aria-label="Label key"
            size={14}
            defaultValue={label}
            onChange={(event) => setLabel(event.currentTarget.value.trim())}
          />
        )}
      </header>
      {error && <Notice tone="bad">{error.message}</Notice>}
      {!error && !spend && <Empty>Loading…</Empty>}
      {spend?.notes.map((note) => (
        <Notice tone="warn">{note}</Notice>
      ))}
      {spend && (
        <>
          <div class="tiles">
            <Tile title="At list prices" value={money(spend.total)}>
              in the last {since}
            </Tile>
            <Tile title="Net" value={money(spend.net.total)}>
              after commitments and overlays
            </Tile>
            <Tile title="Requested" value={money(spend.total - spend.idle)}>
              {percentOf(spend.total - spend.idle, spend.total)}, by pods
            </Tile>
            <Tile title="Idle" value={money(spend.idle)}>
              {percentOf(spend.idle, spend.total)}, asked for by no pod
            </Tile>
          </div>
          <Card title="Spend over time">
            {spend.total > 0 ? <SpendChart spend={spend} /> : <Empty>No machine ran in this period.</Empty>}
          </Card>
        </>
      )}
      <div class="pair">
        {spend && (
          <Card key="rows" title={`By ${spend.by.replace(":", " ")}`} count={spend.rows.length}>
            <Rows spend={spend} />
            <Empty>{ESTIMATE}</Empty>
          </Card>
        )}
        <SavingsCard key="savings" apiKey={apiKey} cluster={cluster} />
      </div>
    </>
  );
}
