import type { RegionQuota } from "../../shared/report/answers.ts";
import type { PoolRow, Report } from "../../shared/report/status/stored.ts";
import { counted, dollars, figure, limitsOf, percentUsed } from "../../shared/report/words.ts";
import { Why } from "./explain.tsx";
import { Bar, Card, Empty, List } from "./parts.tsx";
import { Age, Prose, When } from "./time.tsx";

export const Launches = ({ launches }: Pick<Report, "launches">) => (
  <Card title="Launches in flight" count={launches.length}>
    <List items={launches}>
      {({ claim, sinceMs, stage }) => (
        <li key={claim}>
          <p class="chips">
            <Why kind="nodeclaim" name={claim} />
            <Age atMs={sinceMs} />
          </p>
          <p>
            <Prose text={stage} />
          </p>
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
          <p>
            <Prose text={message} />
          </p>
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
                {pool.allocatable.gpus > 0 && (
                  <p class="quiet">
                    {figure(pool.requested.gpus)} of {counted(pool.allocatable.gpus, "GPU")} requested
                  </p>
                )}
                {pool.problem && (
                  <p class="bad">
                    <Prose text={pool.problem} />
                  </p>
                )}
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

export const Blocked = ({ blocks }: { blocks: Report["blocked"] }) => (
  <Card title="Blocked offerings" count={blocks.length}>
    <List items={blocks}>
      {({ region, offerings, reason, untilMs }) => (
        <li>
          <p class="chips">
            <strong>{offerings}</strong>
            <span class="quiet age">
              until <When atMs={untilMs} />
            </span>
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
