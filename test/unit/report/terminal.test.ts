import { jest } from "@jest/globals";
import { parse } from "yaml";
import { convertFiles } from "../../../cli/convert.ts";
import { UsageError } from "../../../cli/errors.ts";
import { ask } from "../../../cli/inspect/call.ts";
import { spendText } from "../../../cli/inspect/spend.ts";
import { fleetText } from "../../../cli/inspect/status-text.ts";
import { print, printError } from "../../../cli/terminal.ts";

const HOSTILE = "a\x1b[2J\x9b31m\r\nCluster forged: ok\u202e\x07";
const fleet = { atMs: 0, clusters: [{ name: "prod", health: "failing", problem: HOSTILE, quota: [] }] };

function printed(output) {
  const log = jest.spyOn(console, "log").mockImplementation(() => undefined);
  print(output, fleet, fleetText);
  return log.mock.calls[0][0];
}

afterEach(() => {
  jest.restoreAllMocks();
  delete process.env.JOINERY_KEY;
});

test("no text from a cluster can steer the terminal or forge a line", () => {
  const lines = printed("text").split("\n");
  expect(lines).toHaveLength(2);
  expect(lines[1]).toBe("  a\uFFFD[2J\uFFFD31m  Cluster forged: ok\uFFFD\uFFFD");
});

test("pools with the same problem share a line", () => {
  const amounts = { cpu: 0, memory: 0 };
  const usage = { nodes: 0, pricePerHour: 0, requested: amounts, allocatable: amounts, limits: [] };
  const problems = { a: "No class.", b: "Backing off.", c: "No class.", d: undefined };
  const pools = Object.entries(problems).map(([name, problem]) => ({ name, problem, ...usage }));
  expect(fleetText({ atMs: 0, clusters: [{ name: "prod", health: "ok", quota: [], pools }] })).toMatch(
    /none\n {2}a, c: No class\.\n {2}b: Backing off\.$/,
  );
});

test("spend's rows that would print as nothing are summed in one", () => {
  const row = (name, dollars) => ({ name, dollars, net: dollars });
  const rows = [row("shop", 5), ...Array.from({ length: 50 }, (_, at) => row(`job-${at}`, 0.004))];
  const totals = { total: 6, idle: 0.8, net: { total: 6, idle: 0.8 } };
  const spend = { by: "namespace", clusters: [], fromMs: 0, toMs: 1, buffers: [], notes: [], rows, ...totals };
  expect(spendText(spend)).toMatch(/shop +\$5\.00.*\n +\(50 smaller.*\) +\$0\.20 .*\n +\(idle\)/);
});

test("JSON escapes the same characters, and loses none", () => {
  const json = printed("json");
  expect(json).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(json)).toEqual(fleet);
});

test("nor can a key, or an error's message", () => {
  const [log, error] = ["log", "error"].map((name) => jest.spyOn(console, name).mockImplementation(() => undefined));
  print("table", { [HOSTILE]: 1 }, (answer) => Object.keys(answer).join());
  printError(HOSTILE);
  expect(log.mock.calls[0][0]).toMatch(/^[ -~\uFFFD]+$/);
  expect(error.mock.calls[0][0]).toBe("a\uFFFD[2J\uFFFD31m \n  Cluster forged: ok\uFFFD\uFFFD");
});

test.each(["", "# YAML\n"])("convert writes as escapes what it read as escapes: %j", (start) => {
  const template = { spec: { nodeClassRef: { name: "default" }, requirements: [] } };
  const pool = { apiVersion: "karpenter.sh/v1beta1", kind: "NodePool", spec: { template } };
  const metadata = { name: "a", annotations: { note: HOSTILE } };
  const text =
    start +
    JSON.stringify({ ...pool, metadata })
      .replace("\x9b", "\\u009b")
      .replace("\u202e", "\\u202e");
  const converted = convertFiles([{ name: "pool", text }]);
  expect(converted).toMatch(/^[ -~\n]+$/);
  expect(parse(converted)).toMatchObject({ apiVersion: "karpenter.sh/v1", metadata });
});

test.each([
  [{}, "key", "Say which Joinery"],
  [{ url: "http://app.invalid" }, "key", "https address"],
  [{ url: "https://app.invalid/?code=key" }, "key", "https address"],
  [{ url: "https://app.invalid" }, "", "Set JOINERY_KEY"],
  [{ url: "https://app.invalid" }, "two\nlines", "Set JOINERY_KEY"],
  [{ sandbox: "/no/such/folder" }, "", "No sandbox is ready"],
])("bad usage sends nothing: %j", async (options, key, words) => {
  process.env.JOINERY_KEY = key;
  const fetched = jest.spyOn(globalThis, "fetch").mockRejectedValue(new Error("sent"));
  const error = await ask(options, "").catch((thrown) => thrown);
  expect([error instanceof UsageError, error.message, fetched.mock.calls]).toEqual([
    true,
    expect.stringContaining(words),
    [],
  ]);
});

test("the key goes in a header and follows no redirect, and a page that is not Joinery's is no answer", async () => {
  process.env.JOINERY_KEY = "secret";
  const fetched = jest.spyOn(globalThis, "fetch").mockResolvedValue(new Response("<html>"));
  await expect(ask({ url: "https://app.invalid", cluster: "a&b" }, "doctor")).rejects.toThrow("not as Joinery does");
  const [url, request] = fetched.mock.calls[0];
  expect(String(url)).toBe("https://app.invalid/api/status/doctor?cluster=a%26b");
  expect(request).toMatchObject({ headers: { "x-functions-key": "secret" }, redirect: "error" });
});
