import { setImmediate as giveWay } from "node:timers/promises";
import { advance } from "../../shared/util/steps.ts";

test("long work lets the process answer others, stops at its deadline, and goes on from there", async () => {
  let done = 0;
  function* count() {
    while (done < 10) yield void done++;
    return "result";
  }
  const [clock, steps] = [{ nowMs: () => done * 100, giveWay }, count()];
  const answeredAt = new Promise((resolve) => setImmediate(() => resolve(done)));
  expect([await advance(clock, steps, 400), done, await answeredAt]).toEqual([undefined, 4, 1]);
  expect(await advance(clock, steps, Infinity)).toBe("result");
});
