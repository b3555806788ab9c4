import { useEffect, useState } from "preact/hooks";
import type { ClusterStatus, Fleet } from "../../shared/report/answers.ts";
import { counted, dollars, monthly, sumOfPrices } from "../../shared/report/words.ts";
import { useAnswer, WrongKey } from "./api.ts";
import { ClusterView } from "./cluster.tsx";
import { Explain, ExplainDialog, type Question } from "./explain.tsx";
import { Badge, Empty, Logo, Notice } from "./parts.tsx";
import { SpendPage } from "./spend.tsx";

const REFRESH_MS = 30_000;
/** No cluster has such a name. */
const SPEND = "/spend";

/** Counts refreshes. A hidden tab makes none, since each is billed. */
function useRounds(): [number, () => void] {
  const [round, setRound] = useState(0);
  const next = () => setRound((last) => last + 1);
  useEffect(() => {
    const ifSeen = () => !document.hidden && next();
    const timer = setInterval(ifSeen, REFRESH_MS);
    document.addEventListener("visibilitychange", ifSeen);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", ifSeen);
    };
  }, []);
  return [round, next];
}

function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return hash.slice(1);
}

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
        {totals?.pendingPods ? <span class="warn"> · {totals.pendingPods} pending</span> : null}
      </span>
    </a>
  );
};

function FleetList({ clusters, chosen }: { clusters: ClusterStatus[]; chosen?: string }) {
  const totals = clusters.flatMap((cluster) => cluster.totals ?? []);
  const nodes = totals.reduce((sum, each) => sum + each.nodes, 0);
  return (
    <nav aria-label="Fleet">
      <p>
        <strong>{counted(clusters.length, "cluster")}</strong>
        <span class="quiet">
          {counted(nodes, "node")} · {monthly(sumOfPrices(totals))} a month
        </span>
      </p>
      <div>
        <a href={`#${SPEND}`} aria-current={!chosen}>
          <strong>Spend</strong>
          <span class="quiet">Where it went, and what to save</span>
        </a>
        {clusters.map((cluster) => (
          <ClusterLink key={cluster.name} cluster={cluster} isChosen={cluster.name === chosen} />
        ))}
      </div>
    </nav>
  );
}

export function FleetPage({ apiKey, onLock }: { apiKey: string; onLock: (why?: string) => void }) {
  const [round, refresh] = useRounds();
  const [question, setQuestion] = useState<Question>();
  const hash = useHash();
  const fleet = useAnswer<Fleet>(apiKey, "", round);
  const clusters = fleet.value?.clusters ?? [];
  const showsSpend = hash === SPEND;
  const chosen = showsSpend ? undefined : (clusters.find(({ name }) => name === hash) ?? clusters[0])?.name;
  const detail = useAnswer<Fleet>(apiKey, chosen && `?cluster=${chosen}`, round);
  const cluster = detail.value?.clusters[0];
  const error = fleet.error ?? detail.error;
  const isEmpty = fleet.value && clusters.length === 0;

  useEffect(() => {
    if (error instanceof WrongKey) onLock(error.message);
  }, [error]);

  return (
    <Explain value={setQuestion}>
      <header class="top">
        <Logo />
        <span class="quiet">{fleet.value?.installation}</span>
        <button onClick={refresh}>Refresh</button>
        <button onClick={() => onLock()}>Lock</button>
      </header>
      <div class="columns">
        {clusters.length > 0 && <FleetList clusters={clusters} chosen={chosen} />}
        <main>
          {error && (
            <Notice tone="bad">
              {error.message} {cluster && "What follows is the last answer that came."}
            </Notice>
          )}
          {isEmpty && (
            <Empty>
              No cluster is registered yet. Add one with <code>joinery cluster add</code>.
            </Empty>
          )}
          {showsSpend ? (
            <SpendPage apiKey={apiKey} clusters={clusters.map(({ name }) => name)} round={round} />
          ) : cluster ? (
            <ClusterView key={chosen} cluster={cluster} nowMs={detail.value!.atMs} />
          ) : (
            !error && !isEmpty && <Empty>Loading…</Empty>
          )}
        </main>
      </div>
      {question && chosen && (
        <ExplainDialog apiKey={apiKey} cluster={chosen} question={question} onClose={() => setQuestion(undefined)} />
      )}
    </Explain>
  );
}
