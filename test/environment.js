import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

// Not Date, the timers or fetch, which tests replace.
const BUILT_INS =
  "Array, Boolean, Float64Array, Int32Array, JSON, Map, Math, Number, Object, Promise, Set, String, Symbol, Uint8Array, WeakMap";

/** In Jest's vm context each use of a global calls into C++. Constants of the same names are found first, and cost nothing. */
export default class FastGlobals extends TestEnvironment {
  constructor(...args) {
    super(...args);
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
    // Prices that the developer has fetched must not change a test's.
    this.global.process.env.JOINERY_CATALOGS = "/nonexistent";
  }
}
