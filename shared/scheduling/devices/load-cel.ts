/** The CEL library is left out of a cold start. */
export const loadSelectorCompiler = async () => (await import("./cel.ts")).compileSelector;
