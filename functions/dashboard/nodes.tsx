import { useContext, useState } from "preact/hooks";
import type { NodeRow } from "../../shared/report/status/stored.ts";
import { amount, counted, dollars, fullness, hasWords, percentUsed } from "../../shared/report/words.ts";
import { Explain } from "./explain.tsx";
import { Badge, Bar, Card, Choice, Empty, SearchBox, useFirst } from "./parts.tsx";

const isSettled = (node: NodeRow) => Number(node.state === "ready");

const ORDERS = {
  Newest: (a: NodeRow, b: NodeRow) => isSettled(a) - isSettled(b) || (b.createdAtMs ?? 0) - (a.createdAtMs ?? 0),
  Emptiest: (a: NodeRow, b: NodeRow) => fullness(a) - fullness(b),
  Dearest: (a: NodeRow, b: NodeRow) => (b.pricePerHour ?? 0) - (a.pricePerHour ?? 0),
};
type Order = keyof typeof ORDERS;

function Use({ node, resource, name }: { node: NodeRow; resource: "cpu" | "memory" | "gpus"; name: string }) {
  const percent = percentUsed(node, resource);
  const [used, all] = [node.requested[resource], node.allocatable[resource]];
  const label = `${name}: ${amount(resource, used)} requested, ${amount(resource, Math.max(0, all - used))} free`;
  return (
    <span class="use">
      <Bar percent={percent} label={label} tone={resource} />
      <span>{percent}%</span>
    </span>
  );
}

function NodeTile({ node }: { node: NodeRow }) {
  const explain = useContext(Explain);
  const { name, claim, state, size, capacityType, pricePerHour, pool, managed } = node;
  const ask = () => explain(claim ? { kind: "nodeclaim", name: claim } : { kind: "node", name });
  return (
    <button class={`node ${state}`} title={name} onClick={ask}>
      <span>
        <strong>{claim ?? name}</strong>
        {state === "ready" ? <span class="quiet">{counted(node.requested.pods, "pod")}</span> : <Badge state={state} />}
      </span>
      <Use node={node} resource="cpu" name="CPU" />
      <Use node={node} resource="memory" name="Memory" />
      {node.allocatable.gpus > 0 && <Use node={node} resource="gpus" name="GPUs" />}
      <span class="quiet">
        <span title={pool && `Pool ${pool}`}>
          {[
            size?.replace(/^Standard_/i, "") ?? "Size unknown",
            capacityType === "spot" && "spot",
            node.room && "holds room",
            !managed && "not Joinery's",
          ]
            .filter(Boolean)
            .join(" · ")}
        </span>
        {pricePerHour !== undefined && <span>{dollars(pricePerHour)}/h</span>}
      </span>
    </button>
  );
}

export function Nodes({ nodes }: { nodes: NodeRow[] }) {
  const [order, setOrder] = useState<Order>("Newest");
  const [filter, setFilter] = useState("");
  const isFound = hasWords(filter);
  const matching = nodes.filter(({ name, claim, pool, size, zone, capacityType, state }) =>
    isFound([name, claim, pool, size, zone, capacityType, state].join(" ")),
  );
  const [shown, more] = useFirst(matching.sort(ORDERS[order]), 20);
  const tools = (nodes.length > 0 || filter) && (
    <>
      <span class="key cpu">CPU</span>
      <span class="key memory">Memory</span>
      {nodes.some(({ allocatable }) => allocatable.gpus > 0) && <span class="key gpus">GPUs</span>}
      <SearchBox label="Filter nodes" placeholder="Name, pool, size or zone" text={filter} onText={setFilter} />
      <Choice label="Order" options={Object.keys(ORDERS) as Order[]} value={order} onChange={setOrder} />
    </>
  );
  return (
    <Card title="Node capacity" tools={tools}>
      {matching.length === 0 && <Empty>{nodes.length > 0 ? "No node matches." : "This cluster has no nodes."}</Empty>}
      <div class="nodes">
        {shown.map((node) => (
          <NodeTile key={node.name} node={node} />
        ))}
      </div>
      {more}
    </Card>
  );
}
