import { compileSelector } from "../../../shared/scheduling/devices/cel.ts";

const DEVICE = {
  driver: "gpu.nvidia.com",
  attributes: {
    productName: { string: "NVIDIA A100 80GB PCIe" },
    cudaComputeCapability: { version: "8.0.0" },
    index: { int: 1 },
    mig: { bool: false },
    "resource.kubernetes.io/pcieRoot": { string: "pci0001:00" },
  },
  capacity: { memory: { value: "80Gi" } },
};
const withNames = (text) =>
  text
    .replaceAll("GPU", "device.attributes['gpu.nvidia.com']")
    .replaceAll("MEMORY", "device.capacity['gpu.nvidia.com'].memory");

test.each([
  ["GPU.productName.lowerAscii().matches('^.*a100.*$') && GPU.index == 1 && !GPU.mig", true],
  [String.raw`GPU.productName.matches(r'(?i)a\d00\b') && 'has(' + "matches(" == 'has(matches('`, true],
  ["GPU.productName in ['Tesla T4', 'NVIDIA H100 NVL']", false],
  ["['H100', 'A100'].exists(name, GPU.productName.contains(name))", true],
  ["MEMORY.compareTo(quantity('80Gi')) >= 0 && MEMORY == quantity('81920Mi')", true],
  ["MEMORY.isGreaterThan(quantity('80Gi')) || MEMORY.isLessThan(quantity('85G'))", false],
  ["MEMORY.sub(quantity('79Gi')).asInteger() == 1073741824 && quantity('500m').isLessThan(quantity('0.6'))", true],
  ["GPU.cudaComputeCapability.compareTo(semver('7.5.0')) > 0 && GPU.cudaComputeCapability.major() == 8", true],
  ["GPU.cudaComputeCapability == semver('v8', true) && GPU.cudaComputeCapability != semver('8.6.0')", true],
  [
    "semver('8.0.0-rc.2').isLessThan(semver('8.0.0-rc.10')) && semver('10.0.0').isGreaterThan(semver('10.0.0-a'))",
    true,
  ],
  ["cel.bind(gpu, GPU, gpu.index < 2 && has(gpu.mig))", true],
  ["has(GPU.productName) && !has(GPU.profile) && !has(device.attributes['other.example'].type)", true],
  ["'pcieRoot' in device.attributes['resource.kubernetes.io'] && GPU.?profile.orValue('none') == 'none'", true],
  ["GPU.uuid == 'a' && device.driver == 'other'", false],
  ["GPU.uuid == 'a'", { error: "No such key: uuid" }],
  ["GPU.index", { error: "Its result is not true or false" }],
  // A backtracking engine would never finish this one.
  [`'${"a".repeat(60)}!'.matches('^(a+)+$')`, false],
])("%s", (expression, result) => {
  expect(compileSelector(withNames(expression))(DEVICE)).toEqual(result);
});

const digits = "[0,1,2,3,4,5,6,7,8,9]";
const nested = (depth, wrap, core) => Array.from({ length: depth }).reduce(wrap, core);

test.each([
  ["bad syntax", "GPU.index ==", /Unexpected/],
  ["an unknown function", "GPU.productName.find('A') == 'A'", /find/],
  ["nested loops", nested(9, (inner) => `${digits}.all(x, ${inner})`, "true"), /too long/],
  ["doubling", `cel.bind(s, 'ab', ${nested(30, (inner) => `cel.bind(s, s + s, ${inner})`, "s == ''")})`, /too long/],
  ["joining", `${nested(12, (inner) => `${inner}.split('').join('abcdefgh')`, "'abc'")} == ''`, /too long/],
  ["great length", `'${"a".repeat(11_000)}' == ''`, /over 10240 characters/],
])("a selector with %s is refused before it runs", (_, expression, problem) => {
  expect(compileSelector(withNames(expression)).problem).toMatch(problem);
});
