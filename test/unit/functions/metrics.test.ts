import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { gunzipSync } from "node:zlib";
import { jest } from "@jest/globals";
import { exporterFor } from "../../../functions/telemetry/application-insights.ts";
import { bufferedMetrics } from "../../../functions/telemetry/metrics.ts";
import { json, useServer } from "../kube/server.ts";

const ingestion = useServer();
afterEach(() => jest.useRealTimers());

test("nothing loads before the reply, a flush is at most once a minute, and an unchanged gauge is not sent again", async () => {
  jest.useFakeTimers();
  const sent = [];
  const meter = { createGauge: () => ({ record: (value) => sent.push(value) }) };
  const load = jest.fn(async () => ({ meter, flush: async () => sent.push("flush") }));
  const metrics = bufferedMetrics(load, (error) => sent.push(error));
  const report = (value) => {
    metrics.record("joinery_pending_pods", value, { cluster: "prod" });
    metrics.flushSoon();
  };

  report(3);
  expect(load).not.toHaveBeenCalled();
  await jest.advanceTimersByTimeAsync(1000);
  [3, 4].forEach(report);
  await jest.advanceTimersByTimeAsync(30_000);
  expect(sent).toEqual([3, "flush"]);
  await jest.advanceTimersByTimeAsync(30_000);
  expect(sent).toEqual([3, "flush", 4, "flush"]);
});

test("metrics reach Application Insights under the managed identity, each point once", async () => {
  const points = [];
  ingestion.answer = async (response, _, request) => {
    const bytes = Buffer.concat(await request.toArray());
    const envelopes = JSON.parse(request.headers["content-encoding"] ? gunzipSync(bytes) : bytes);
    points.push(...envelopes.flatMap(({ data }) => data.baseData.metrics.map(({ name, value }) => `${name}=${value}`)));
    json(response, { itemsReceived: envelopes.length, itemsAccepted: envelopes.length, errors: [] });
  };
  const roots = getCACertificates();
  setDefaultCACertificates([ingestion.ca]);
  const credential = { getToken: async () => ({ token: "identity", expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const connection = `InstrumentationKey=11111111-1111-4111-8111-111111111111;IngestionEndpoint=${ingestion.url}`;
  const { meter, flush } = exporterFor(connection, credential, "prod");

  meter.createGauge("nodes").record(3);
  meter.createCounter("launches").add(2);
  await flush();
  meter.createCounter("launches").add(1);
  await flush().finally(() => setDefaultCACertificates(roots));

  expect(points).toEqual(["nodes=3", "launches=2", "launches=1"]);
  expect(ingestion.requests[0].headers.authorization).toBe("Bearer identity");
});
