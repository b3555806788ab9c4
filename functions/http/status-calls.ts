import type { HttpRequest, HttpResponseInit } from "@azure/functions";
import type * as z from "zod";
import type { Probes } from "../../shared/reconcile/operator/doctor-probes.ts";
import { diagnose } from "../../shared/reconcile/operator/doctor.ts";
import { explain } from "../../shared/reconcile/operator/explain.ts";
import { readMetrics } from "../../shared/reconcile/operator/metrics.ts";
import { findPending } from "../../shared/reconcile/operator/pending.ts";
import { readSavings } from "../../shared/reconcile/operator/savings.ts";
import { readSpend } from "../../shared/reconcile/operator/spend.ts";
import { readDecisions, readFleet, oneCluster, Unanswerable } from "../../shared/reconcile/operator/status.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { readDemand } from "../../shared/reconcile/steps/record-demand.ts";
import { messageOf } from "../../shared/util/text.ts";
import { rateLimit, HttpError } from "./guard.ts";
import { problemsIn, QUERIES } from "./status-queries.ts";

const LONGEST_QUERY = 1024;
const LIVE_VIEWS = ["explain", "doctor", "demand", "spend", "savings", "pending"];
const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

function parse<T>(schema: z.ZodType<T>, query: URLSearchParams): T {
  const parsed = schema.safeParse(Object.fromEntries(query));
  if (parsed.success) return parsed.data;
  throw new HttpError(
    400,
    problemsIn(parsed.error, (name) => `The parameter "${name}"`),
  );
}

/** The host has checked the key by now. No route reads a body. */
export function statusCalls(probes: Probes) {
  const limitStored = rateLimit({ perSecond: 10, burst: 50 });
  // These read a whole cluster or a whole day, on the instances that also answer the relays.
  const limitLive = rateLimit({ perSecond: 2, burst: 30 });

  function route(ports: Ports, view: string | undefined, query: URLSearchParams): Promise<object> {
    switch (view) {
      case undefined: {
        const { cluster, nodes } = parse(QUERIES.fleet, query);
        return readFleet(ports, cluster, nodes);
      }
      case "doctor":
        return diagnose(ports, probes, parse(QUERIES.doctor, query).cluster);
      case "journal":
        return readDecisions(ports, parse(QUERIES.journal, query));
      case "pending": {
        const { cluster, search } = parse(QUERIES.pending, query);
        return findPending(ports, cluster, search);
      }
      case "demand":
        return oneCluster(ports, parse(QUERIES.demand, query).cluster).then(({ name }) => readDemand(ports, name));
      case "spend":
        return readSpend(ports, parse(QUERIES.spend, query));
      case "savings":
        return readSavings(ports, parse(QUERIES.savings, query).cluster);
      case "explain": {
        const { cluster, kind, name } = parse(QUERIES.explain, query);
        return explain(ports, cluster, kind, name);
      }
      default:
        throw new HttpError(
          404,
          "The routes are status, status/journal, status/pending, status/metrics, status/demand, status/spend, status/savings, status/explain and status/doctor.",
        );
    }
  }

  async function answer(ports: Ports, view: string | undefined, query: URLSearchParams): Promise<HttpResponseInit> {
    (LIVE_VIEWS.includes(view ?? "") || query.has("search") ? limitLive : limitStored)();
    if (view !== "metrics") return { headers: HEADERS, jsonBody: await route(ports, view, query) };
    const series = await readMetrics(ports, parse(QUERIES.metrics, query).cluster);
    // Loaded late, so that it adds nothing to a cold start.
    const { type, text } = await (await import("../telemetry/prometheus.ts")).exposition(series);
    return { headers: { ...HEADERS, "content-type": type }, body: text };
  }

  return async (request: HttpRequest, ports: Ports): Promise<HttpResponseInit> => {
    const { search, searchParams } = new URL(request.url);
    if (search.length > LONGEST_QUERY)
      throw new HttpError(414, `The query is longer than ${LONGEST_QUERY} characters.`);
    // The host takes a key in the address too, where logs and browser history keep it.
    if (searchParams.has("code"))
      throw new HttpError(400, "Send the key in the header x-functions-key, never in the address.");
    try {
      return await answer(ports, request.params.view || undefined, searchParams);
    } catch (error) {
      if (error instanceof HttpError) throw error;
      if (error instanceof Unanswerable) throw new HttpError(error.status, error.message);
      ports.telemetry.log("error", "Status call failed", {
        cluster: searchParams.get("cluster") ?? undefined,
        error: messageOf(error),
      });
      throw new HttpError(502, `The app could not find out: ${messageOf(error)}`);
    }
  };
}
