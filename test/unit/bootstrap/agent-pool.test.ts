import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../../scripts/paths.js";
import { linuxOSConfig } from "../../../shared/api/resources/aks-settings.ts";
import { kubeletSettingsFor } from "../../../shared/api/resources/kubelet.ts";
import { TAINT } from "../../../shared/api/names.ts";
import { agentPoolSettings } from "../../../shared/azure/aks/agent-pool-settings.ts";
import { agentPoolKubeletProblems, agentPoolProblems } from "../../../shared/bootstrap/agent-pool.ts";
import { aksClass, stored } from "../api/objects.ts";

function settingsFor(spec, node = {}) {
  const nodeClass = stored(aksClass(spec));
  const kubelet = kubeletSettingsFor(undefined, nodeClass).settings;
  return agentPoolSettings({ nodeClass: nodeClass.spec, kubelet, labels: {}, taints: [], ...node });
}

test("the class's fields reach the pool under the SDK's names", () => {
  const settings = settingsFor({
    imageFamily: "Ubuntu2204",
    fipsMode: "FIPS",
    maxPods: 50,
    security: { encryptionAtHost: true, trustedLaunch: { vtpm: true } },
    gpu: { mode: "None" },
    artifactStreaming: { enabled: true },
    kubelet: { imageGCHighThresholdPercent: 90, containerLogMaxSize: "1Gi", podPidsLimit: 99, failSwapOn: false },
    linuxOSConfig: { swapFileSize: "2Gi" },
    localDNS: {
      mode: "Required",
      vnetDNSOverrides: [{ zone: ".", cacheDuration: "1h", protocol: "ForceTCP" }, { zone: "cluster.local" }],
    },
  });
  expect(settings).toMatchObject({
    osSKU: "Ubuntu2204",
    osDiskSizeGB: 128,
    enableFips: true,
    maxPods: 50,
    enableEncryptionAtHost: true,
    securityProfile: { enableVtpm: true },
    gpuProfile: { driver: "None" },
    artifactStreamingProfile: { enabled: true },
    kubeletConfig: { imageGcHighThreshold: 90, containerLogMaxSizeMB: 1024, podMaxPids: 99, cpuCfsQuota: true },
    linuxOSConfig: { swapFileSizeMB: 2048 },
    localDNSProfile: { vnetDNSOverrides: { ".": { cacheDurationInSeconds: 3600, protocol: "ForceTCP" } } },
  });
});

test("every sysctl has a name that the SDK knows, since it drops any other in silence", () => {
  const sdk = readFileSync(join(ROOT, "node_modules/@azure/arm-containerservice/dist/esm/models/models.d.ts"), "utf8");
  const known = /interface SysctlConfig \{[^}]+/.exec(sdk)[0].match(/\w+(?=\?:)/g);
  const nodeClass = stored(aksClass());
  const names = Object.keys(linuxOSConfig.shape.sysctls.unwrap().shape);
  nodeClass.spec.linuxOSConfig = { sysctls: Object.fromEntries(names.map((name) => [name, 1])) };
  expect(Object.keys(settingsFor({}, { nodeClass: nodeClass.spec }).linuxOSConfig.sysctls).sort()).toEqual(
    known.sort(),
  );
});

test("labels and taints that AKS refuses or would pin are left for registration", () => {
  const labels = { team: "a", agentpool: "b", "kubernetes.azure.com/mode": "user", "kubernetes.io/os": "linux" };
  const taints = [{ key: "sku", value: "gpu", effect: "NoSchedule" }, TAINT.unregistered, TAINT.aksSpot];
  const { nodeLabels, nodeTaints } = settingsFor({}, { labels, taints });
  expect(nodeLabels).toEqual({ team: "a" });
  expect(nodeTaints).toEqual(["sku=gpu:NoSchedule"]);
});

test.each([
  [{ kubelet: { containerLogMaxSize: "500Ki" } }, "whole mebibytes"],
  [{ linuxOSConfig: { swapFileSize: "1Gi" } }, "failSwapOn"],
  [{ kubelet: { podPidsLimit: 2 ** 40 } }, "podPidsLimit"],
  [
    { localDNS: { mode: "Required", kubeDNSOverrides: [{ zone: "." }, { zone: "." }, { zone: "cluster.local" }] } },
    "only once",
  ],
])("%j is a problem", (spec, words) => {
  expect(agentPoolProblems(stored(aksClass(spec)))).toEqual([expect.stringContaining(words)]);
});

test("a kubelet setting that a pool cannot carry is named", () => {
  expect(agentPoolKubeletProblems({ maxPods: 30, cpuCFSQuota: false })).toEqual([]);
  expect(agentPoolKubeletProblems({ maxPods: 5, kubeReserved: { cpu: "1" } })).toEqual([
    expect.stringContaining("kubeReserved"),
    expect.stringContaining("10 to 250"),
  ]);
});
