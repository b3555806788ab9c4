// Everything that Joinery keeps, sorted into kinds: blobs, the ledger's sections, and what its instances hold.
import type { World } from "../../../sandbox/simulate/world.ts";

export interface Item {
  kind: string;
  /** A blob's path or a cache's key. */
  where: string;
  /** All that it holds. */
  text: string;
  /** Whose blob it is. */
  cluster?: string;
}

const ENCODED = /^(hints|spend\/ends)\/(?:\d+\.)?(.*)/;

/** Its warnings quote the ledger's back-offs, and so live as long as those. */
function itemsInReport(where: string, text: string, cluster: string): Item[] {
  const { warnings, ...rest } = JSON.parse(text).value.report;
  return [
    { kind: "report", where, text: JSON.stringify(rest), cluster },
    { kind: "report/warnings", where, text: JSON.stringify(warnings), cluster },
  ];
}

function itemsInBlob(where: string, text: string): Item[] {
  const [folder, cluster, ...rest] = where.split("/");
  if (folder !== "clusters") return [{ kind: folder, where, text }];
  const file = rest.join("/");
  const [, kind, encoded] = ENCODED.exec(file) ?? [];
  if (kind) return [{ kind, where, text: Buffer.from(encoded, "base64url").toString(), cluster }];
  if (file === "ledger.json" && text.endsWith("}}"))
    return Object.entries(JSON.parse(text).value).flatMap(([section, entries]) =>
      Object.entries(entries).map((entry) => ({
        kind: `ledger/${section}`,
        where,
        text: JSON.stringify(entry),
        cluster,
      })),
    );
  if (file === "report.json" && text.endsWith("}}")) return itemsInReport(where, text, cluster);
  return [{ kind: file.replace(/(\/(\d+|open))?\.json$/, ""), where, text, cluster }];
}

/** What is shared counts once. */
function textIn(value: unknown, seen: Set<unknown>): string {
  if (typeof value === "function") return "";
  if (typeof value !== "object" || !value) return String(value);
  if (seen.has(value)) return "";
  seen.add(value);
  const parts = Symbol.iterator in value ? [...value] : Object.entries(value).flat();
  return parts.map((part) => textIn(part, seen)).join(" ");
}

export function takeCensus({ blobs, host, queue }: World): Item[] {
  const seen = new Set();
  const cached = [...host.instances].flatMap(([trigger, { cache }]) =>
    [...cache].map(([where, value]) => ({
      kind: `cache/${trigger}`,
      where,
      // A copy of a blob is as large as the blob, which is judged by its own retention.
      text: where.startsWith("blob:") ? "" : textIn(value, seen),
    })),
  );
  const queued = [...queue.waiting].map(({ body }) => ({ kind: "queue", where: "queue", text: JSON.stringify(body) }));
  return [...blobs.list("").flatMap((path) => itemsInBlob(path, blobs.read(path)!.text)), ...cached, ...queued];
}
