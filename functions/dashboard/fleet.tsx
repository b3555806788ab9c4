import { useEffect, useMemo, useState } from "preact/hooks";
import type { Fleet } from "../../shared/report/answers.ts";
import { Source, useAnswer, WrongKey } from "./api.ts";
import { ClusterView } from "./cluster.tsx";
import { Explain, ExplainDialog, type Question } from "./explain.tsx";
import { FleetList, SPEND } from "./fleet-list.tsx";
import { Freshness, REFRESH_MS, useIsLate } from "./freshness.tsx";
import { Empty, Logo, Notice } from "./parts.tsx";
import { SpendPage } from "./spend.tsx";
import { Clock } from "./time.tsx";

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

export function FleetPage({ apiKey, onLock }: { apiKey: string; onLock: (why?: string) => void }) {
  const [round, refresh] = useRounds();
  const [question, setQuestion] = useState<Question>();
  const hash = useHash();
  const fleet = useAnswer<Fleet>(apiKey, "", round);
  const clusters = fleet.value?.clusters ?? [];
  const chosen = clusters.find(({ name }) => name === hash || hash === "")?.name;
  const detail = useAnswer<Fleet>(apiKey, chosen && `?cluster=${chosen}`, round);
  const cluster = detail.value?.clusters[0];
  const error = fleet.error ?? detail.error;
  const { value, askedAtMs = 0 } = cluster ? detail : fleet;
  const aheadMs = (value?.atMs ?? 0) - askedAtMs;
  const isLate = useIsLate(cluster ? detail : fleet);
  const source = useMemo(() => ({ apiKey, cluster: chosen ?? "", round }), [apiKey, chosen, round]);

  useEffect(() => {
    if (error instanceof WrongKey) onLock(error.message);
  }, [error]);
  useEffect(() => setQuestion(undefined), [chosen]);

  function view() {
    if (hash === SPEND) return <SpendPage apiKey={apiKey} clusters={clusters.map(({ name }) => name)} round={round} />;
    if (cluster) return <ClusterView key={chosen} cluster={cluster} atMs={detail.value!.atMs} isLate={isLate} />;
    if (chosen || !fleet.value) return !error && <Empty>Loading…</Empty>;
    if (clusters.length > 0) return <Notice tone="warn">No cluster is named {hash}. Choose one from the list.</Notice>;
    return (
      <Empty>
        No cluster is registered yet. Add one with <code>joinery cluster add</code>.
      </Empty>
    );
  }

  return (
    <Source value={source}>
      <Explain value={setQuestion}>
        <Clock aheadMs={aheadMs}>
          <header class="top">
            <Logo />
            <span class="quiet installation">{fleet.value?.installation}</span>
            <Freshness clusters={value?.clusters ?? []} isLate={isLate} />
            <button onClick={refresh}>Refresh</button>
            <button onClick={() => onLock()}>Lock</button>
          </header>
          <div class="columns">
            {clusters.length > 0 && <FleetList clusters={clusters} chosen={chosen ?? hash} />}
            <main>
              {(error || isLate) && (
                <Notice tone="bad">
                  {error?.message ?? "The app is slow to answer."}{" "}
                  {cluster && "What follows is the last answer that came."}
                </Notice>
              )}
              {view()}
            </main>
          </div>
          {question && chosen && <ExplainDialog question={question} onClose={() => setQuestion(undefined)} />}
        </Clock>
      </Explain>
    </Source>
  );
}
