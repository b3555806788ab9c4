import { once } from "node:events";
import { createServer } from "node:net";
import { gzipSync } from "node:zlib";
import { KubeClient } from "../../../shared/kube/client.ts";
import { kubeOver } from "../../../shared/kube/kube.ts";
import { event, json, useServer } from "./server.ts";

const api = useServer();
const connect = (settings = {}) =>
  kubeOver(new KubeClient({ server: api.url, ca: api.ca, credentials: {}, connectTimeoutMs: 30_000, ...settings }));
const pod = (resourceVersion) => ({ metadata: { name: `pod-${resourceVersion}`, resourceVersion } });

test("a list follows every page on one connection, unzips, adds the kind and drops managedFields", async () => {
  api.answer = (response, url) => {
    const last = url.searchParams.get("continue") === "more";
    const items = [{ metadata: { name: last ? "b" : "a", managedFields: [{}] } }];
    const page = { items, metadata: { resourceVersion: "7", continue: last ? "" : "more" } };
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(JSON.stringify(page)));
  };
  expect(await connect().list("Node")).toEqual({
    resourceVersion: "7",
    items: ["a", "b"].map((name) => ({ apiVersion: "v1", kind: "Node", metadata: { name } })),
  });
  expect(api.connections).toBe(1);
});

test("a list that loses a page fails instead of coming back short", async () => {
  api.answer = (response, url) =>
    url.searchParams.has("continue")
      ? json(response, {}, 410)
      : json(response, { items: [], metadata: { continue: "x" } });
  await expect(connect().list("Node")).rejects.toMatchObject({ status: 410 });
});

test("an object is absent only when the server names it", async () => {
  api.answer = (response) => json(response, { reason: "NotFound", details: { name: "a" } }, 404);
  expect(await connect().get("NodeClaim", "a")).toBeUndefined();

  api.answer = (response) => response.writeHead(404).end("404 page not found");
  await expect(connect().get("NodeClaim", "a")).rejects.toMatchObject({ status: 404 });
});

test.each(["", ".", ".."])("a delete of %j is never sent, as it would reach the collection", async (name) => {
  await expect(connect().delete({ kind: "Node", name })).rejects.toThrow("cannot name a Node");
  expect(api.requests).toEqual([]);
});

test("the server's own throttling is not taken for a disruption budget", async () => {
  api.answer = (response) => response.writeHead(429).end("Too many requests, please try again later.");
  await expect(connect().evict({ kind: "Pod", name: "a", namespace: "b" })).rejects.toMatchObject({ status: 429 });
});

test("an error about a Secret quotes none of it", async () => {
  const details = { causes: [{ field: "data[token-secret]" }] };
  api.answer = (response) => json(response, { reason: "Invalid", message: 'Invalid value "hunter2"', details }, 422);
  await expect(connect().create({ kind: "Secret", metadata: { name: "a", namespace: "b" } })).rejects.toMatchObject({
    message: "POST /api/v1/namespaces/b/secrets: 422 Invalid, data[token-secret]",
  });
});

test("a server that never shakes hands is given up on", async () => {
  const silent = createServer((socket) => socket.resume());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const kube = connect({ server: `https://127.0.0.1:${silent.address().port}`, connectTimeoutMs: 50 });
  await expect(kube.list("Node")).rejects.toMatchObject({
    status: 0,
    message: expect.stringContaining("no connection"),
  });
  silent.close();
});

test.each([
  ["never starts", () => undefined],
  ["stops half way", (response) => response.writeHead(200).write("{")],
])("a reply that %s is given up on", async (_, answer) => {
  api.answer = answer;
  await expect(connect({ replyTimeoutMs: 200 }).list("Node")).rejects.toThrow("no reply in 200 ms");
});

describe("podChanges", () => {
  const serve = (head, watch) =>
    (api.answer = (response, url) =>
      url.searchParams.has("watch") ? watch(response) : json(response, { metadata: { resourceVersion: head } }));

  test("asks nothing when it is already there", async () => {
    expect(await connect().podChanges("100", "99")).toEqual({ state: "caughtUp", changes: [], resourceVersion: "100" });
    expect(api.requests).toEqual([]);
  });

  test("gives the backlog in order once the watch goes quiet", async () => {
    serve("20", (response) => response.write(event("ADDED", pod("9")) + event("DELETED", pod("10"))));
    expect(await connect().podChanges("8")).toMatchObject({
      resourceVersion: "10",
      changes: [{ type: "changed" }, { type: "deleted" }],
    });
  });

  test("ends on a cluster that is never quiet", async () => {
    serve("12", (response) => {
      let version = 8;
      const timer = setInterval(() => response.write(event("MODIFIED", pod(`${++version}`))), 5);
      response.on("close", () => clearInterval(timer));
    });
    expect(Number((await connect().podChanges("8")).resourceVersion)).toBeGreaterThanOrEqual(12);
  });

  test("gives what had come when the server ends the watch, so that the rest can follow", async () => {
    serve("20", (response) => response.end(event("ADDED", pod("9"))));
    const part = { state: "behind", resourceVersion: "9", changes: [{ type: "changed" }] };
    expect(await connect().podChanges("8")).toMatchObject(part);
    expect(await connect().changes("Pod", { resourceVersion: "8", count: 0 })).toMatchObject(part);
  });

  test("a server that is slow to answer anything does not make the copy expire", async () => {
    api.answer = (response, url) =>
      url.searchParams.has("watch")
        ? response.flushHeaders()
        : setTimeout(() => json(response, { metadata: { resourceVersion: "20" } }), 10_500);
    expect(await connect().podChanges("8")).toEqual({ state: "caughtUp", changes: [], resourceVersion: "8" });
  }, 30_000);

  test.each([
    ["is too old", "20", (response) => response.write(event("ERROR", { code: 410 }))],
    ["is from before a restore", "3", (response) => response.flushHeaders()],
    ["cannot be followed at all", "20", (response) => response.end()],
  ])("a version that %s is expired", async (_, head, watch) => {
    serve(head, watch);
    expect(await connect().podChanges("8")).toEqual({ state: "expired" });
  });
});
