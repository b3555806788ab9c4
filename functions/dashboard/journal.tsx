import { useState } from "preact/hooks";
import type { Decision, Journal as Part } from "../../shared/report/answers.ts";
import { decisionWords, runnerUpWords } from "../../shared/report/explain/sections.ts";
import { podWords, priceChange } from "../../shared/report/words.ts";
import { useClusterAnswer } from "./api.ts";
import { Why } from "./explain.tsx";
import { Card, Empty, Notice, Search } from "./parts.tsx";
import { Age, Prose } from "./time.tsx";

const LATEST = 10;
const PAGE = "50";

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
        <Prose text={message} />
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

const Entries = ({ entries }: { entries: Decision[] }) => (
  <ul>
    {entries.map((entry) => (
      <Entry key={`${entry.atMs} ${entry.claim} ${entry.message}`} entry={entry} />
    ))}
  </ul>
);

/** One page, and on request the next below it. None is refreshed, so that nothing moves under the reader. */
function Pages({ search, before }: { search: string; before?: string }) {
  const [tries, setTries] = useState(0);
  const [goesOn, setGoesOn] = useState(false);
  const { value, error } = useClusterAnswer<Part>("journal", { limit: PAGE, search, before }, tries);
  if (!value && !error) return <Empty>Reading the journal…</Empty>;
  if (!value)
    return (
      <Notice tone="bad">
        {error?.message}{" "}
        <button class="link" onClick={() => setTries(tries + 1)}>
          Try again
        </button>
      </Notice>
    );
  const { entries, older } = value;
  return (
    <>
      <Entries entries={entries} />
      {!older && <Empty>{search ? "No older entry matches." : "The journal begins here."}</Empty>}
      {older && goesOn && <Pages search={search} before={older} />}
      {older && !goesOn && (
        <button class="link more" onClick={() => setGoesOn(true)}>
          {entries.length > 0 ? "Older" : "Nothing so far. Search further back"}
        </button>
      )}
    </>
  );
}

export function Journal({ entries }: { entries: Decision[] }) {
  const [search, setSearch] = useState("");
  const [isPaging, setIsPaging] = useState(false);
  const tools = (
    <>
      {isPaging && !search && (
        <button class="link" onClick={() => setIsPaging(false)}>
          Follow the latest
        </button>
      )}
      <Search label="Search the journal" placeholder="Name, pool or reason" onSearch={setSearch} />
    </>
  );
  return (
    <Card title="Journal" tools={tools}>
      {search || isPaging ? (
        <Pages key={search} search={search} />
      ) : (
        <>
          {entries.length === 0 && <Empty>No decision has been made lately.</Empty>}
          <Entries entries={entries.slice(0, LATEST)} />
          {entries.length > 0 && (
            <button class="link more" onClick={() => setIsPaging(true)}>
              Older
            </button>
          )}
        </>
      )}
    </Card>
  );
}
