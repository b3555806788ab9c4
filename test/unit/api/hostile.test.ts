// Whatever text the parsers are fed, they answer at once, and what they accept means what it says.
import * as fc from "fast-check";
import { isLabelKey, isLabelValue } from "../../../shared/api/core/labels.ts";
import { requirements } from "../../../shared/api/resources/node-fields.ts";
import { isQuantity } from "../../../shared/api/core/quantity.ts";
import { OPERATORS } from "../../../shared/api/core/requirement.ts";
import { isWithin, parseResourceId } from "../../../shared/api/resource-id.ts";
import { machineEventsFrom } from "../../../shared/azure/events.ts";
import { allows, inclusive } from "../../../shared/scheduling/matching/requirements.ts";
import { parseDuration } from "../../../shared/util/duration.ts";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 500 });
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 7 }).map((each) => each.join(""));

test("a duration is refused or is the sum of its parts", () => {
  holds(textOf(..."019.-+ hmsdµ", "ms", "Never", "9".repeat(400)), (text) => {
    const ms = parseDuration(text);
    if (ms === undefined || text === "Never") return;
    expect(Number.isFinite(ms)).toBe(true);
    if (/[a-z]$/.test(text) && !text.startsWith("-")) expect(parseDuration(`${text}1s`)).toBeCloseTo(ms + 1000, 1);
  });
});

test("a resource ID that is accepted is the very path that a URL gives", () => {
  const GROUP = "/subscriptions/s/resourceGroups/g";
  const segment = textOf("a", "B", ".", "..", "/", "%2e", "%2F", "?", "#", "\\", "\t", "\n", " ", "\0", "é");
  let accepted = 0;
  holds(segment, (name) => {
    const id = `${GROUP}/providers/Microsoft.Compute/virtualMachines/${name}`;
    if (!parseResourceId(id)) return void expect(isWithin(id, GROUP)).toBe(false);
    accepted++;
    const { pathname, search, hash } = new URL(`https://arm.invalid${id}`);
    expect([decodeURIComponent(pathname), search, hash]).toEqual([id, "", ""]);
  });
  expect(accepted).toBeGreaterThan(10);
});

describe("requirements", () => {
  const key = fc.constantFrom("team", "constructor", "toString", "__proto__", "", "a/b/c");
  const value = fc.constantFrom("0", "7", "007", "-1", "1e3", "x", "", "9".repeat(30));
  const requirement = fc.record({
    key,
    operator: fc.constantFrom(...OPERATORS),
    values: fc.array(value, { maxLength: 2 }),
  });
  const labels = fc.array(fc.tuple(key, value), { maxLength: 2 }).map(Object.fromEntries);
  const schema = requirements({ mayNamePool: false });

  test("any JSON is accepted or refused, and an accepted comparison has one whole number", () => {
    holds(fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.array(requirement, { maxLength: 1 })), (json) => {
      for (const { key, operator, values } of schema.safeParse(json).data ?? []) {
        expect(isLabelKey(key)).toBe(true);
        if (/^[GL]t/.test(operator)) expect(values).toEqual([expect.stringMatching(/^\d{1,18}$/)]);
      }
    });
  });

  test("an operator and its opposite never agree, and only a node's own labels count", () => {
    holds(requirement, labels, (each, node) => {
      const meets = (operator) => allows([{ ...each, operator }], node);
      expect(meets("Exists")).toBe(Object.hasOwn(node, each.key));
      expect(meets("DoesNotExist")).toBe(!meets("Exists"));
      expect(meets("NotIn")).toBe(!meets("In"));
      expect((meets("Gt") && meets("Lte")) || (meets("Lt") && meets("Gte"))).toBe(false);
    });
  });

  test("a valid requirement means the same once its bounds are inclusive", () => {
    holds(requirement, labels, (each, node) => {
      if (schema.safeParse([each]).success) expect(allows([inclusive(each)], node)).toBe(allows([each], node));
    });
  });
});

// A pattern that backtracks would never finish these.
test.each(["1", "1s", "1.", "a-", "a.", "/a"])("a megabyte of %j is refused", (piece) => {
  const text = `${piece.repeat(2 ** 20 / piece.length)}!`;
  const event = { eventType: "Microsoft.Resources.ResourceDeleteSuccess", data: {} };
  const subject = `/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/${text}`;
  const verdicts = [isQuantity(text), parseDuration(text), isLabelKey(text), isLabelValue(text), parseResourceId(text)];
  expect([...verdicts, ...machineEventsFrom({ ...event, subject })].filter(Boolean)).toEqual([]);
});
