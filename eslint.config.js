import js from "@eslint/js";
import globals from "globals";
import ts from "typescript-eslint";

// Lowest first: a module may import only those before it. After these come reconcile, the adapters and the entry points.
const PURE = [
  "util",
  "api",
  "catalog",
  "commitments",
  "scheduling",
  "bootstrap",
  "model",
  "lifecycle",
  "disruption",
  "report",
  "adoption",
];
const ADAPTERS = ["azure", "kube", "state"];
const ENTRY_POINTS = ["functions", "relay", "cli", "sandbox", "scripts", "test"];

const folders = (names) => ({
  regex: `^(\\.\\./)+(shared/)?(${names.join("|")})/`,
  message: "Imports point one way: see the order at the top of eslint.config.js.",
});
const sdks = { regex: "^@(azure|kubernetes)/", message: "Only the adapters import an SDK." };
const inputOutput = {
  regex: "^node:(?!crypto$|util$|zlib$)",
  message: "This code reaches the world only through ports.",
};
const deep = { regex: "/dist/", message: "Use the package's public entry point." };
const forbid = (...patterns) => ({ "no-restricted-imports": ["error", { patterns: [...patterns, deep] }] });

const PASS_IT_IN = "Time, randomness and settings are passed in, so that a run can be replayed.";
const deterministic = {
  "no-restricted-globals": [
    "error",
    ...["process", "fetch", "performance", "setTimeout", "setInterval"].map((name) => ({ name, message: PASS_IT_IN })),
  ],
  "no-restricted-properties": [
    "error",
    { object: "Date", property: "now", message: PASS_IT_IN },
    { object: "Math", property: "random", message: PASS_IT_IN },
  ],
  "no-restricted-syntax": [
    "error",
    { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message: PASS_IT_IN },
  ],
};

export default ts.config(
  { ignores: ["dist", "coverage"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["**/*.{ts,tsx}"],
    ignores: ["test/**"],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ["error", { max: 25, variant: "modified" }],
      "max-depth": ["error", 4],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  { files: ["test/**/*.ts"], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
  ...PURE.map((name, index) => ({
    files: [`shared/${name}/**`],
    rules: {
      ...deterministic,
      ...forbid(sdks, inputOutput, folders([...PURE.slice(index + 1), "reconcile", ...ADAPTERS, ...ENTRY_POINTS])),
    },
  })),
  {
    files: ["shared/reconcile/**"],
    rules: { ...deterministic, ...forbid(sdks, inputOutput, folders([...ADAPTERS, ...ENTRY_POINTS])) },
  },
  { files: ADAPTERS.map((name) => `shared/${name}/**`), rules: forbid(folders(ENTRY_POINTS)) },
  {
    // Users' text reaches the terminal only through cli/terminal.ts. The demo prints its own.
    files: ["cli/**"],
    ignores: ["cli/terminal.ts", "cli/sandbox/demo*.ts"],
    rules: { "no-console": "error" },
  },
  { files: ["functions/**", "relay/**"], rules: forbid(folders(["cli", "sandbox", "scripts", "test"])) },
  { files: ["cli/**", "sandbox/**", "scripts/**"], rules: forbid(folders(["test"])) },
);
