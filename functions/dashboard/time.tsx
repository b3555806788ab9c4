import { createContext, type ComponentChildren } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { span } from "../../shared/report/words.ts";

/** The present, by the app's clock. */
export const Now = createContext(0);

/** Ticks each second, so that ages grow while no answer comes. `aheadMs` is the app's clock less this one. */
export function Clock({ aheadMs, children }: { aheadMs: number; children: ComponentChildren }) {
  const [, setTickMs] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTickMs(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <Now value={Date.now() + aheadMs}>{children}</Now>;
}

export const timeOf = (ms: number): string =>
  new Date(ms).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

/** In the reader's own zone, and from now. */
export function When({ atMs }: { atMs: number }) {
  const agoMs = useContext(Now) - atMs;
  return (
    <time dateTime={new Date(atMs).toISOString()}>
      {timeOf(atMs)} ({agoMs < -1000 ? `in ${span(-agoMs)}` : `${span(agoMs)} ago`})
    </time>
  );
}

export const Age = ({ atMs }: { atMs?: number }) =>
  atMs === undefined ? null : (
    <span class="quiet age">
      <When atMs={atMs} />
    </span>
  );

export const Since = ({ atMs }: { atMs: number }) => <>{span(useContext(Now) - atMs)}</>;

const TIMESTAMP = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;

/** A text of the app's, whose times are in UTC. */
export const Prose = ({ text }: { text: string }) => (
  <>{text.split(TIMESTAMP).map((part, index) => (index % 2 && Date.parse(part) ? timeOf(Date.parse(part)) : part))}</>
);
