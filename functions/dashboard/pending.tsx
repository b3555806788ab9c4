import { useState } from "preact/hooks";
import type { PendingPods } from "../../shared/report/answers.ts";
import type { PendingGroup } from "../../shared/report/status/stored.ts";
import { figure } from "../../shared/report/words.ts";
import { useClusterAnswer } from "./api.ts";
import { Why } from "./explain.tsx";
import { Badge, Card, Empty, List, Notice, Search } from "./parts.tsx";
import { Age, Prose } from "./time.tsx";

const PODS_NAMED = 3;

const Names = ({ pods, count }: { pods: string[]; count: number }) => (
  <>
    {pods.map((name) => (
      <Why kind="pod" name={name} />
    ))}
    {count > pods.length && <span class="quiet">and {figure(count - pods.length)} more</span>}
  </>
);

function Found({ search }: { search: string }) {
  const { value, error } = useClusterAnswer<PendingPods>("pending", { search });
  if (error) return <Notice tone="bad">{error.message}</Notice>;
  if (!value?.count) return <Empty>{value ? "No pending pod has such a name." : "Reading the cluster…"}</Empty>;
  return (
    <p class="chips">
      <Names {...value} />
    </p>
  );
}

export function Pending({ groups, count }: { groups: PendingGroup[]; count: number }) {
  const [search, setSearch] = useState("");
  const tools = (count > 0 || search) && (
    <Search label="Find a pending pod" placeholder="Pod name" onSearch={setSearch} />
  );
  return (
    <Card title="Pending pods" count={count} tools={tools}>
      {search && <Found search={search} />}
      {count === 0 && !search && <Empty>Every pod has a node.</Empty>}
      <List items={search ? [] : groups}>
        {(group) => (
          <li key={group.reason}>
            <p class="chips">
              <Badge state={group.state} />
              <Names pods={group.pods.slice(0, PODS_NAMED)} count={group.count} />
              <Age atMs={group.sinceMs} />
            </p>
            <p>
              <Prose text={group.reason} />
            </p>
          </li>
        )}
      </List>
    </Card>
  );
}
