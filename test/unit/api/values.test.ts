import * as fc from "fast-check";
import {
  addResources,
  formatResources,
  isQuantity,
  parseQuantity,
  parseResources,
} from "../../../shared/api/core/quantity.ts";
import { isWithin, machineIdOf, parseResourceId, providerIdOf, sameId } from "../../../shared/api/resource-id.ts";
import { formatDuration, parseDuration } from "../../../shared/util/duration.ts";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 500 });
const textOf = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 8 });

describe("quantities", () => {
  test.each([
    ["cpu", "1.1", 1100],
    ["cpu", 0.5, 500],
    ["cpu", 1e-7, 1],
    ["cpu", "100500u", 101],
    ["cpu", "+.25", 250],
    ["memory", "1.5Gi", 1610612736],
    ["memory", "129e6", 129e6],
    ["memory", "1E", 1e18],
    ["memory", "1E3", 1000],
    ["memory", "1500m", 2],
    ["memory", "-2k", -2000],
    ["cpu", "7e400", 2 ** 63],
    ["cpu", "3e2000000000", 2 ** 63],
    ["cpu", "3e-2000000000", 1],
    ["memory", "0e5000", 0],
  ])("%s of %s is %d", (resource, text, amount) => expect(parseQuantity(resource, text)).toBe(amount));

  test.each(["", ".", "Mi", "1K", "1 Gi", "1GB", "0x10", "1e", "1\n", NaN])("%j is refused by name", (text) => {
    expect(() => parseQuantity("memory", text)).toThrow(/^memory: .* is not a quantity/);
  });

  test("any amount survives being written and read", () => {
    const amount = fc.oneof(
      fc.maxSafeNat(),
      fc.nat(2 ** 20).map((n) => n * 2 ** 20),
    );
    holds(fc.record({ cpu: amount, memory: amount, pods: amount }, { noNullPrototype: true }), (resources) => {
      expect(parseResources(formatResources(resources))).toEqual(resources);
    });
  });

  test("decimal cores are exact in millicores", () => {
    holds(fc.nat(1e7), (millicores) => parseQuantity("cpu", millicores / 1000) === millicores);
  });

  test("whatever counts as a quantity reads as a whole number", () => {
    holds(textOf("0123456789.+-EKMimk"), (text) => {
      if (isQuantity(text) && !/E[+-]?\d{3}/.test(text)) expect(parseQuantity("cpu", text) % 1).toBeCloseTo(0);
      else if (!isQuantity(text)) expect(() => parseQuantity("cpu", text)).toThrow("is not a quantity");
    });
  });

  test("sums read as kubectl shows them", () => {
    const sum = addResources({ cpu: 1500, memory: 2 ** 30 }, { cpu: 500, pods: 1024 });
    expect(formatResources(sum)).toEqual({ cpu: "2", memory: "1Gi", pods: "1024" });
  });
});

describe("durations", () => {
  test.each([
    ["1h30m", 5_400_000],
    ["1.5s", 1500],
    ["300ms", 300],
    ["-1m", -60_000],
    ["0", 0],
    ["Never", Infinity],
    ...["", "15", "1d", "never", "1h ", "h", "9999999h"].map((text) => [text, undefined]),
  ])("%j is %s", (text, ms) => expect(parseDuration(text)).toBe(ms));

  test("any duration survives being written and read", () => {
    holds(fc.integer({ min: -9e12, max: 9e12 }), (ms) => parseDuration(formatDuration(ms)) === ms);
  });
});

describe("resource IDs", () => {
  const GROUP = "/subscriptions/s/resourceGroups/Nodes";
  const VM = `${GROUP}/providers/Microsoft.Compute/virtualMachines/vm-1`;

  test("an ID gives its parts", () => {
    expect(parseResourceId(`${GROUP}/providers/Microsoft.Network/virtualNetworks/v/subnets/a`)).toMatchObject({
      subscriptionID: "s",
      resourceGroup: "Nodes",
      type: "microsoft.network/virtualnetworks/subnets",
      name: "a",
    });
  });

  test.each(["", "/", "subscriptions/s", `${GROUP}/`, `${VM}/../x`, `${VM}?a=b`, `${VM}/%2e%2e/x`, `${GROUP}/a/b`])(
    "%j is no ID, and lies within nothing",
    (text) => {
      expect(parseResourceId(text)).toBeUndefined();
      expect(isWithin(text, "/subscriptions/s")).toBe(false);
    },
  );

  test("a group holds its own machines in any letter case, and not those of a group with a longer name", () => {
    holds(fc.mixedCase(fc.constant(GROUP)), fc.stringMatching(/^[\w-]{1,9}$/), (group, suffix) => {
      expect(isWithin(VM, group)).toBe(true);
      expect(isWithin(VM.replace("Nodes", `Nodes${suffix}`), group)).toBe(false);
    });
  });

  test("a provider ID has its group in lower case, and leads back to the machine", () => {
    expect(providerIdOf(VM)).toBe(`azure://${VM.replace("Nodes", "nodes")}`);
    expect(sameId(machineIdOf(providerIdOf(VM)), VM)).toBe(true);
    expect(machineIdOf("k3s://node")).toBeUndefined();
    expect(sameId(undefined, undefined)).toBe(false);
  });
});
