// Input past the limits must be refused by a process that has little memory, and is stopped if it takes long.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../../../scripts/paths.js";

const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");
const multiplied = (levels) =>
  `a0: &a0 x\n${lines(levels, (n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`)}`;
const BILLION = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {replicas: 1000000000, template: {spec: {containers: [{name: web}]}}}}`;

const INPUTS = {
  "an alias bomb": multiplied(30),
  "a bomb of merge keys": `a: &a\n${lines(2000, (n) => `  k${n}: 1`)}\n${lines(100, (n) => `b${n}: {<<: [${Array(9).fill("*a")}]}`)}`,
  "a small bomb in each of many documents": `${multiplied(4)}\n---\n`.repeat(5000),
  "a long text under many aliases": `a: &a ${"x".repeat(500_000)}\n${lines(500, (n) => `b${n}: *a`)}`,
  "deep JSON": "[".repeat(100_000) + "]".repeat(100_000),
  "deep YAML": "- ".repeat(2_000_000),
  "a huge document": "a: b\n".repeat(4_000_000),
  "a billion replicas": BILLION,
};

test.each([
  ["plan", "an alias bomb", "aliases expand too far"],
  ["convert", "an alias bomb", "aliases expand too far"],
  ["plan", "a bomb of merge keys", "aliases expand too far"],
  ["convert", "a small bomb in each of many documents", "aliases expand too far"],
  ["convert", "a long text under many aliases", "aliases expand too far"],
  ["plan", "deep JSON", "nested more than 100 levels"],
  ["convert", "deep YAML", "nested more than 100 levels"],
  ["plan", "a huge document", "larger than the 16 MiB"],
  ["plan", "a billion replicas", "Deployment default/web: its replicas take the plan over 500000 pods"],
])("%s refuses %s", (command, name, message) => {
  const args = ["--max-old-space-size=128", "--no-warnings", join(ROOT, "cli/main.ts"), command, "-f", "-"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    input: INPUTS[name],
    encoding: "utf8",
    timeout: 30_000,
  });
  expect({ status, stdout, stderr }).toEqual({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});
