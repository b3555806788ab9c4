import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { STATE_WORDS, TONES } from "../../shared/report/status/states.ts";
import { figure } from "../../shared/report/words.ts";

const TYPING_MS = 500;
const MORE = 200;

export const Logo = () => (
  <h1 class="logo">
    <svg viewBox="0 0 24 24" aria-hidden="true">
      <path d="M2 3h9v5l4.5-1.8v11.6L11 16v5H2z" />
      <path d="M12.5 3H22v18h-9.5v-2.8L17 20V4l-4.5 1.8z" opacity=".45" />
    </svg>
    Joinery
  </h1>
);

interface CardProps {
  title: string;
  count?: number;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export const Card = ({ title, count, tools, children }: CardProps) => (
  <section class="card" aria-label={title}>
    <header>
      <h3>
        {title} {count ? <span class="quiet">{figure(count)}</span> : null}
      </h3>
      {tools}
    </header>
    {children}
  </section>
);

export const Empty = ({ children }: { children: ComponentChildren }) => <p class="quiet">{children}</p>;

export const Notice = ({ tone, children }: { tone: "bad" | "warn"; children: ComponentChildren }) => (
  <p role="alert" class={`notice ${tone}`}>
    {children}
  </p>
);

export const Badge = ({ state }: { state: keyof typeof TONES }) => (
  <span class={`badge ${TONES[state]}`}>{STATE_WORDS[state] ?? state}</span>
);

export const Bar = ({ percent, label, tone = "" }: { percent: number; label: string; tone?: string }) => (
  <span class={`bar ${tone}`} role="meter" aria-valuenow={percent} aria-label={label} title={label}>
    <span style={{ width: `${Math.min(100, percent)}%` }} />
  </span>
);

/** The first few of a long list, and a button that shows more. Thousands at once would take seconds to draw. */
export function useFirst<T>(items: T[], first: number): [T[], ComponentChildren] {
  const [count, setCount] = useState(first);
  const left = items.length - count;
  const more = left > MORE ? `Show ${MORE} more of ${figure(items.length)}` : `Show all ${figure(items.length)}`;
  const button = items.length > first && (
    <button class="link more" onClick={() => setCount(left > 0 ? count + MORE : first)}>
      {left > 0 ? more : "Show fewer"}
    </button>
  );
  return [items.slice(0, count), button];
}

export function List<T>({
  items,
  first = 5,
  children,
}: {
  items: T[];
  first?: number;
  children: (item: T) => ComponentChildren;
}) {
  const [shown, more] = useFirst(items, first);
  return (
    <>
      <ul>{shown.map(children)}</ul>
      {more}
    </>
  );
}

export function Choice<T extends string>(props: {
  label: string;
  options: T[];
  value: T;
  onChange: (value: T) => void;
}) {
  return (
    <div class="choice" role="group" aria-label={props.label}>
      {props.options.map((option) => (
        <button key={option} aria-pressed={option === props.value} onClick={() => props.onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}

interface SearchBoxProps {
  label: string;
  placeholder: string;
  text: string;
  onText: (text: string) => void;
}

export const SearchBox = ({ label, placeholder, text, onText }: SearchBoxProps) => (
  <input
    type="search"
    aria-label={label}
    placeholder={placeholder}
    maxLength={320}
    value={text}
    onInput={(event) => onText(event.currentTarget.value)}
  />
);

/** Each search is a call, so it waits for a pause in the typing. */
export function Search(props: { label: string; placeholder: string; onSearch: (words: string) => void }) {
  const [text, setText] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => props.onSearch(text.trim()), text ? TYPING_MS : 0);
    return () => clearTimeout(timer);
  }, [text]);
  return <SearchBox label={props.label} placeholder={props.placeholder} text={text} onText={setText} />;
}

export const Tile = ({ title, value, children }: { title: string; value: string; children: ComponentChildren }) => (
  <section class="card tile" aria-label={title}>
    <h3>{title}</h3>
    <strong>{value}</strong>
    <span class="quiet">{children}</span>
  </section>
);
