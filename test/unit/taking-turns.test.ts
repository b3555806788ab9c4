import { takingTurns } from "../../shared/util/concurrent.ts";

test.each([
  [10, 1, []],
  [10, 20, [3, 6, 9]],
])("%i steps of %i ms rest after steps %j", async (count, stepMs, expected) => {
  let done = 0;
  const rests = [];
  function* steps() {
    while (done < count) yield void done++;
    return "result";
  }
  const clock = { nowMs: () => done * stepMs, sleep: async () => void rests.push(done) };
  expect([await takingTurns(clock, steps()), rests]).toEqual(["result", expected]);
});
