const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/g;
const DURATION = new RegExp(`^[+-]?(0|(${PART.source})+)$`);
/** Go counts nanoseconds in 63 bits: about 292 years. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** Go's syntax, such as `1h30m`, in milliseconds. `Never` is Infinity. */
export function parseDuration(text: string): number | undefined {
  if (text === "Never") return Infinity;
  if (!DURATION.test(text)) return undefined;
  let ms = 0;
  for (const [, amount, unit = ""] of text.matchAll(PART)) ms += Number(amount) * (UNIT_MS[unit] ?? 0);
  if (ms > LONGEST_MS) return undefined;
  return text.startsWith("-") && ms > 0 ? -ms : ms;
}

/** The shortest form, to the millisecond: `1h30m`, `45s`, `1s500ms`. */
export function formatDuration(ms: number): string {
  if (ms === Infinity) return "Never";
  const total = Math.round(Math.abs(ms));
  const parts = {
    h: Math.floor(total / 3600e3),
    m: Math.floor(total / 60e3) % 60,
    s: Math.floor(total / 1e3) % 60,
    ms: total % 1e3,
  };
  const text = Object.entries(parts).map(([unit, amount]) => (amount > 0 ? `${amount}${unit}` : ""));
  return total === 0 ? "0s" : (ms < 0 ? "-" : "") + text.join("");
}

/** .NET's `hh:mm:ss.fff`, in milliseconds. */
export function parseTimeSpan(text = ""): number | undefined {
  const parts = /^(\d+):(\d+):(\d+(?:\.\d+)?)$/.exec(text)?.slice(1);
  return parts && Math.ceil(parts.reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1000);
}
