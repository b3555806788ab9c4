import { aksClass, azureClass } from "../../../sandbox/simulate/builders.ts";
import { kubeletSettingsFor } from "../../../shared/api/resources/kubelet.ts";
import { completeKubelet } from "../../../shared/catalog/kubelet.ts";

const thresholds = ([high, low]) => ({ imageGCHighThresholdPercent: high, imageGCLowThresholdPercent: low });
const UNSET = undefined;

test.each([
  { given: [80, UNSET], told: [80, 75] },
  { given: [3, UNSET], told: [3, 0] },
  { given: [81, UNSET], told: [81, UNSET] },
  { given: [UNSET, 85], told: [90, 85] },
  { given: [UNSET, 99], told: [100, 99] },
  { given: [60, 20], told: [60, 20] },
])("image thresholds of $given reach the kubelet as $told", ({ given, told }) => {
  for (const classWith of [azureClass, aksClass]) {
    const nodeClass = classWith("default", { kubelet: thresholds(given) });
    const { settings } = kubeletSettingsFor({}, nodeClass);
    const complete = completeKubelet(settings, { vcpus: 2, memoryMiB: 8192 }, nodeClass);
    expect([complete.imageGCHighThresholdPercent, complete.imageGCLowThresholdPercent]).toEqual(told);
  }
});

test.each([
  [0, UNSET],
  [UNSET, 100],
])("thresholds of %s and %s, which leave no room for the other, are a problem", (high, low) => {
  const nodeClass = azureClass("default", { kubelet: thresholds([high, low]) });
  expect(kubeletSettingsFor({}, nodeClass).problem).toContain("no kubelet starts");
});
