const common = {
  testEnvironment: `${import.meta.dirname}/test/environment.js`,
  modulePathIgnorePatterns: ["<rootDir>/dist/"],
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2023", experimental: { keepImportAttributes: true } } }] },
};

const project = (name) => ({ ...common, displayName: name, testMatch: [`<rootDir>/test/${name}/**/*.test.ts`] });

export default {
  testTimeout: 300_000,
  // A worker with a large heap takes longer than the default half second to exit while the cores are busy.
  workerGracefulExitTimeout: 15_000,
  // Modules leak from file to file, and a worker with a full heap is several times slower.
  workerIdleMemoryLimit: "900MB",
  projects: ["unit", "scenario", "simulation", "contract", "infra", "e2e"].map(project),
};
