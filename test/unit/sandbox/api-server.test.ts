import { nodeClaim } from "../../../sandbox/simulate/builders.ts";
import { Clock } from "../../../sandbox/simulate/clock.ts";
import { ApiServer } from "../../../sandbox/simulate/kube/server.ts";
import { Random } from "../../../sandbox/simulate/random.ts";

test("a generated name that is taken is drawn again", () => {
  const generated = { ...nodeClaim(), metadata: { generateName: "general-" } };
  const random = new Random(1);
  const api = new ApiServer(new Clock(0), random);
  const first = api.create(generated).metadata.name;

  Object.assign(random, new Random(1));
  const second = api.create(generated).metadata.name;

  expect(second).toMatch(/^general-\w{5}$/);
  expect(second).not.toBe(first);
});
