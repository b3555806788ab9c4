import { useContext } from "preact/hooks";
import type { Decision, RegionQuota } from "../../shared/report/answers.ts";
import { decisionWords, runnerUpWords } from "../../shared/report/explain/sections.ts";
import type { PendingGroup, PoolRow, Report } from "../../shared/report/status/stored.ts";
import { dollars, figure, limitsOf, percentUsed, priceChange, podWords, span } from "../../shared/report/words.ts";
import { Why } from "./explain.tsx";
import { Badge, Bar, Card, Empty, List, Now, timeOf } from "./parts.tsx";

const PODS_NAMED = 3;

function Age({ atMs }: { atMs?: number }) {
  const nowMs = useContext(Now);
  return atMs === undefined ? null : (
    <span class="quiet age" title={timeOf(atMs)}>
      {span(nowMs - atMs)}
    </span>
  );
}

export const Pending = ({ groups, count }: { groups: PendingGroup[]; count: number }) => (
  <Card title="Pending pods" count={count}>
    {count === 0 && <Empty>Every pod has a node.</Empty>}
    <List items={groups}>
      {(group) => (
        <li key={group.reason}>
          <p class="chips">
            <Badge state={group.state} />
            {group.pods.slice(0, PODS_NAMED).map((name) => (
              <Why kind="pod" name={name} />
            ))}
            {group.count > PODS_NAMED && <span class="quiet">and {figure(group.count - PODS_NAMED)} more</span>}
            <Age atMs={group.sinceMs} />
          </p>
          <p>{group.reason}</p>
        </li>
      )}
    </List>
  </Card>
);

export const Launches = ({ launches }: Pick<Report, "launches">) => (
  <Card title="Launches in flight" count={launches.length}>
    <List items={launches}>
      {({ claim, sinceMs, stage }) => (
        <li key={claim}>
          <p class="chips">
            <Why kind="nodeclaim" name={claim} />
            <Age atMs={sinceMs} />
          </p>
          <p>{stage}</p>
        </li>
      )}
    </List>
  </Card>
);

export const Room = ({ rows }: { rows: NonNullable<Report["room"]> }) => (
  <Card title="Spare room">
    <List items={rows}>
      {({ source, pricePerHour, message }) => (
        <li key={source}>
          <p class="chips">
            <strong>{source}</strong>
            <span class="quiet">{dollars(pricePerHour)} an hour</span>
          </p>
          <p>{message}</p>
        </li>
      )}
    </List>
  </Card>
);

export const Pools = ({ pools }: { pools: PoolRow[] }) => (
  <Card title="Pools">
    {pools.length === 0 ? (
      <Empty>There is no NodePool. Joinery launches nodes only for one.</Empty>
    ) : (
      <table>
        <thead>
          <tr>
            {["Name", "Nodes", "CPU", "Memory", "Per hour"].map((title) => (
              <th>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {pools.map((pool) => (
            <tr key={pool.name}>
              <td>
                <strong>{pool.name}</strong> <span class="quiet">{limitsOf(pool).join(" · ")}</span>
                {pool.problem && <p class="bad">{pool.problem}</p>}
              </td>
              <td>{figure(pool.nodes)}</td>
              <td>{percentUsed(pool, "cpu")}%</td>
              <td>{percentUsed(pool, "memory")}%</td>
              <td>{dollars(pool.pricePerHour)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    )}
  </Card>
);

export const Blocked = ({ blocks, nowMs }: { blocks: Report["blocked"]; nowMs: number }) => (
  <Card title="Blocked offerings" count={blocks.length}>
    <List items={blocks}>
      {({ region, offerings, reason, untilMs }) => (
        <li>
          <p class="chips">
            <strong>{offerings}</strong>
            <span class="quiet age">for {span(untilMs - nowMs)}</span>
          </p>
          <p class="quiet">
            {reason}, in {region}
          </p>
        </li>
      )}
    </List>
  </Card>
);

export const Quota = ({ regions }: { regions: RegionQuota[] }) => (
  <Card title="Quota, in vCPUs">
    {regions.length === 0 && <Empty>No node class names a region yet.</Empty>}
    <ul>
      {regions.map(({ region, buckets, problem }) => (
        <li key={region}>
          <p class="quiet">{region}</p>
          {problem && <p class="bad">{problem}</p>}
          {buckets.map(({ name, used, limit }) => (
            <p class="quota">
              <span>{name}</span>
              <Bar
                percent={Math.round((100 * used) / (limit || 1))}
                label={name}
                tone={used >= 0.9 * limit ? "bad" : "price"}
              />
              <span>
                {figure(used)} of {figure(limit)}
              </span>
            </p>
          ))}
        </li>
      ))}
    </ul>
  </Card>
);

function Entry({ entry }: { entry: Decision }) {
  const { atMs, message, claim, node, pods = [], pricePerHour = 0, runnersUp = [] } = entry;
  return (
    <li>
      <p class="chips">
        <span class="badge">{decisionWords(entry)}</span>
        {claim ? <Why kind="nodeclaim" name={claim} /> : node && <Why kind="node" name={node} />}
        <span class={pricePerHour < 0 ? "good" : "quiet"}>{priceChange(pricePerHour)}</span>
        <Age atMs={atMs} />
      </p>
      <p>
        {message}
        {pods.length > 0 && <span class="quiet"> · {podWords(pods)}</span>}
      </p>
      {runnersUp.length > 0 && (
        <details class="quiet">
          <summary>Runners-up</summary>
          {runnersUp.map((other) => (
            <p>{runnerUpWords(other)}</p>
          ))}
        </details>
      )}
    </li>
  );
}

export const Journal = ({ entries }: { entries: Decision[] }) => (
  <Card title="Journal">
    {entries.length === 0 && <Empty>No decision has been made lately.</Empty>}
    <List items={entries} first={10}>
      {(entry) => <Entry key={`${entry.atMs} ${entry.claim} ${entry.message}`} entry={entry} />}
    </List>
  </Card>
);
