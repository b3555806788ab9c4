import { takingTurns } from "../../shared/util/concurrent.ts";

test.each([
  [10, 1, []],
  [10, 20, [60, 60, 60]],
  [2, 1000, [300, 300]],
])("%i steps of %i ms rest for %j ms", async (count, stepMs, expected) => {
  let done = 0;
  const rests = [];
  function* steps() {
    while (done < count) yield void done++;
    return "result";
  }
  const clock = { nowMs: () => done * stepMs, sleep: async (ms) => void rests.push(ms) };
  expect([await takingTurns(clock, steps()), rests]).toEqual(["result", expected]);
});
