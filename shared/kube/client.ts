import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { KubeError } from "../reconcile/ports.ts";

export interface Credentials {
  token?: string;
  /** PEM, as is `key`. */
  cert?: string;
  key?: string;
}

export interface Connection {
  server: string;
  /** PEM. Left out, the system's roots are trusted. */
  ca?: string;
  servername?: string;
  /** A function is asked before each request, and with `refused` set after a 401. */
  credentials: Credentials | ((refused: boolean) => Promise<Credentials>);
  connectTimeoutMs?: number;
  replyTimeoutMs?: number;
}

export type Query = Record<string, string | number | boolean | undefined>;
type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface Call {
  query?: Query;
  body?: unknown;
  /** JSON by default, and a merge patch for PATCH. */
  contentType?: string;
  signal?: AbortSignal;
}

export interface Paging {
  mostPages?: number;
  betweenPages?: (listVersion: string) => Promise<void>;
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { name?: string; causes?: { field?: string }[] };
}

/** The server's own refusal. `missing` names the object that it says does not exist. */
export class ApiStatusError extends KubeError {
  readonly missing: string | undefined;

  constructor(status: number, message: string, missing?: string) {
    super(status, message);
    this.missing = missing;
  }
}

const CONNECT_TIMEOUT_MS = 3_000;
const REPLY_TIMEOUT_MS = 20_000;
// Shorter than the idle limits of the API server and of Azure's load balancers, so that we close first.
const IDLE_MS = 45_000;
const PAGE_SIZE = 1_000;

/** Raw JSON over kept-alive connections to one API server. Every failure is a KubeError. */
export class KubeClient {
  readonly #connection: Connection;
  readonly #agent = new Agent({ keepAlive: true, timeout: IDLE_MS });

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async request<T>(method: Method, path: string, call: Call = {}): Promise<T> {
    try {
      const response = await this.#open(method, path, call);
      const text = await textOf(response);
      if (!succeeded(response)) throw refusal(method, path, response.statusCode ?? 0, statusIn(text));
      return parse<T>(text);
    } catch (error) {
      throw this.#failure(method, path, error);
    }
  }

  /** Hands over each item of a consistent list, page by page, and returns the list's version. */
  async list<T>(path: string, query: Query, onItem: (item: T) => void, paging: Paging = {}): Promise<string> {
    const { mostPages = Infinity, betweenPages } = paging;
    type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
    let next: string | undefined;
    for (let pages = 1; ; pages++) {
      const page = await this.request<Page>("GET", path, { query: { limit: PAGE_SIZE, ...query, continue: next } });
      if (page.items === undefined) throw new KubeError(0, `GET ${path}: the reply is not a list`);
      for (const item of page.items ?? []) onItem(item);
      next = page.metadata.continue;
      if (!next || pages >= mostPages) return page.metadata.resourceVersion;
      await betweenPages?.(page.metadata.resourceVersion);
    }
  }

  /**
   * Resolves when the server ends the watch or the signal does. A version that is too old is a KubeError 410.
   * `onData` is called when the watch opens and whenever bytes arrive. No bytes for `silenceMs` is a failure.
   */
  async watch<T>(
    path: string,
    query: Query,
    onEvent: (event: WatchEvent<T>) => void,
    { signal, onData, silenceMs = 0 }: { signal?: AbortSignal; onData?: () => void; silenceMs?: number } = {},
  ): Promise<void> {
    try {
      const response = await this.#open("GET", path, { query: { ...query, watch: true }, signal });
      if (!succeeded(response)) throw refusal("GET", path, response.statusCode ?? 0, statusIn(await textOf(response)));
      response.setTimeout(silenceMs).setEncoding("utf8");
      onData?.();
      let rest = "";
      for await (const chunk of response as AsyncIterable<string>) {
        const lines = (rest + chunk).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines.filter(Boolean)) {
          if (signal?.aborted) return;
          const event = parse<WatchEvent<T> | { type: "ERROR"; object: Status }>(line);
          if (event.type === "ERROR") throw refusal("GET", path, event.object.code ?? 0, event.object);
          onEvent(event);
        }
        onData?.();
      }
    } catch (error) {
      if (!signal?.aborted) throw this.#failure("GET", path, error);
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #open(method: Method, path: string, call: Call): Promise<IncomingMessage> {
    const { credentials } = this.#connection;
    if (typeof credentials !== "function") return this.#send(method, path, call, credentials);
    const response = await this.#send(method, path, call, await credentials(false));
    if (response.statusCode !== 401) return response;
    response.resume();
    return this.#send(method, path, call, await credentials(true));
  }

  #send(method: Method, path: string, call: Call, credentials: Credentials): Promise<IncomingMessage> {
    const { server, ca, servername } = this.#connection;
    const { connectTimeoutMs = CONNECT_TIMEOUT_MS, replyTimeoutMs = REPLY_TIMEOUT_MS } = this.#connection;
    const url = new URL(server.replace(/\/$/, "") + path);
    for (const [key, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
    const contentType = call.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
    const headers = {
      "user-agent": "joinery",
      accept: "application/json, */*",
      // The server compresses only large replies, which is to say lists.
      ...(call.query?.limit !== undefined && { "accept-encoding": "gzip" }),
      ...(credentials.token && { authorization: `Bearer ${credentials.token}` }),
      ...(body && { "content-type": contentType, "content-length": body.length }),
    };
    const tls = { ca, servername, cert: credentials.cert, key: credentials.key };

    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = request(url, { method, headers, agent: this.#agent, signal: call.signal, ...tls });
      const giveUp = (what: string, ms: number) => (response ?? outgoing).destroy(new Error(`${what} in ${ms} ms`));
      outgoing.setTimeout(replyTimeoutMs, () => giveUp("no reply", outgoing.socket?.timeout ?? replyTimeoutMs));
      outgoing.once("socket", (socket) => {
        if (outgoing.reusedSocket) return;
        const timer = setTimeout(() => giveUp("no connection", connectTimeoutMs), connectTimeoutMs);
        socket.once("secureConnect", () => clearTimeout(timer)).once("close", () => clearTimeout(timer));
      });
      outgoing.once("response", (incoming) => resolve((response = incoming)));
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection as we used it. A write may have landed, so only a read is repeated.
        const raced = !response && outgoing.reusedSocket && error.code === "ECONNRESET" && method === "GET";
        if (raced) resolve(this.#send(method, path, call, credentials));
        else reject(error);
      });
      outgoing.end(body);
    });
  }

  #failure(method: Method, path: string, error: unknown): KubeError {
    if (error instanceof KubeError) return error;
    const { message, code } = error as NodeJS.ErrnoException;
    return new KubeError(0, `${method} ${this.#connection.server}${path}: ${message || code}`);
  }
}

const succeeded = ({ statusCode = 0 }: IncomingMessage) => statusCode >= 200 && statusCode < 300;

async function textOf(response: IncomingMessage): Promise<string> {
  const bytes = Buffer.concat((await response.toArray()) as Buffer[]);
  return (response.headers["content-encoding"] === "gzip" ? await promisify(gunzip)(bytes) : bytes).toString();
}

function parse<T>(text: string): T {
  try {
    return JSON.parse(text) as T;
  } catch {
    // The parser's own message quotes the text, which may be a Secret.
    throw new Error("the reply is not JSON");
  }
}

function statusIn(text: string): Status {
  try {
    return parse<Status | null>(text) ?? {};
  } catch {
    return { message: text.trim().slice(0, 200) };
  }
}

function refusal(method: Method, path: string, code: number, status: Status): ApiStatusError {
  // Validation and admission messages may quote the object.
  const words = /\/secrets(\/|$)/.test(path) ? withoutContent(status) : status.message?.slice(0, 1_000);
  const missing = code === 404 && status.reason === "NotFound" ? status.details?.name : undefined;
  return new ApiStatusError(code, `${method} ${path}: ${code} ${words ?? ""}`.trim(), missing);
}

function withoutContent({ reason, message, details }: Status): string {
  const policy = /ValidatingAdmissionPolicy '[\w.-]+'|admission webhook "[\w.-]+"/.exec(message ?? "")?.[0];
  const fields = (details?.causes ?? []).map((cause) => cause.field);
  return [reason, policy, ...fields].filter(Boolean).join(", ");
}
