// A list of every pod that takes longer than the API server keeps its changes.
import { KubeClient } from "../../../shared/kube/client.ts";
import { kubeOver } from "../../../shared/kube/kube.ts";
import { followingLists } from "../../../shared/reconcile/read/followed-lists.ts";
import { readPods } from "../../../shared/reconcile/read/pod-index.ts";
import { event, json, useServer } from "./server.ts";

const api = useServer();
const cluster = { name: "main", uid: "main" };
const [PAGES, PAGE_S, HISTORY_S] = [6, 25, 75];

const pod = (name, version, nodeName = "node-a", phase = "Running") => ({
  metadata: { name, uid: name, namespace: "default", resourceVersion: `${version}` },
  spec: { nodeName, containers: [] },
  status: { phase },
});

/** A version is the second at which it was made. The list is as of second 1, with a pod on each page. */
const CHANGES = [
  ["DELETED", pod("page-0", 10)],
  ["ADDED", pod("brief", 20)],
  ["MODIFIED", pod("page-5", 30, "node-a", "Succeeded")],
  ["ADDED", pod("new", 60, "", "Pending")],
  ["DELETED", pod("brief", 90)],
  ["MODIFIED", pod("new", 110, "node-b")],
  ["DELETED", pod("page-1", 150)],
];

function slowCluster({ refusesWatchAtS = undefined } = {}) {
  let nowS = 1;
  const versionOf = ([, { metadata }]) => Number(metadata.resourceVersion);
  api.answer = (response, { pathname, searchParams: query }) => {
    if (query.has("watch")) {
      if (nowS === refusesWatchAtS) return json(response, {}, 500);
      const since = Number(query.get("resourceVersion"));
      const due = CHANGES.filter((change) => versionOf(change) > since && versionOf(change) <= nowS);
      if (due.some((change) => versionOf(change) < nowS - HISTORY_S))
        return response.end(event("ERROR", { code: 410 }));
      response.flushHeaders();
      return response.write(due.map((change) => event(...change)).join(""));
    }
    if (pathname.includes("kube-public")) return json(response, { metadata: { resourceVersion: `${nowS}` } });
    const page = Number(query.get("continue") ?? 0);
    nowS += PAGE_S;
    const metadata = { resourceVersion: "1", continue: page + 1 < PAGES ? `${page + 1}` : "" };
    json(response, { items: [pod(`page-${page}`, 1)], metadata });
  };
  const ports = { cache: new Map(), nowMs: () => nowS * 1000, blobs: { read: async () => undefined } };
  const client = new KubeClient({ server: api.url, ca: api.ca, credentials: {}, connectTimeoutMs: 30_000 });
  return () => readPods(ports, cluster, followingLists(ports, cluster, kubeOver(client), {}, {}), {});
}

test.each([
  ["", {}],
  [", even if one read of its changes fails", { refusesWatchAtS: 51 }],
])("a slow list can be followed once it ends%s", async (_, options) => {
  const read = slowCluster(options);

  await read();
  const { byNode } = await read();

  expect(api.requests.filter(({ url }) => url.includes("fieldSelector"))).toHaveLength(PAGES);
  expect([...byNode].map(([node, pods]) => [node, pods.map(({ metadata }) => metadata.name)])).toEqual([
    ["node-a", ["page-2", "page-3", "page-4"]],
    ["node-b", ["new"]],
  ]);
});
