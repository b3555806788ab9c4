// What NVIDIA's DRA driver is expected to publish for each of Azure's GPU sizes, until a real node shows it.
import { NVIDIA_DRIVER, type DeviceTraits } from "../api/core/devices.ts";

type Model = [
  size: RegExp,
  productName: string,
  architecture: string,
  capability: string,
  memory: string,
  brand?: string,
];

/** The first match counts. */
const MODELS: Model[] = [
  [/_T4_/, "Tesla T4", "Turing", "7.5.0", "16Gi"],
  [/_NC\d+r?s_v3/, "Tesla V100-PCIE-16GB", "Volta", "7.0.0", "16Gi", "Tesla"],
  [/_ND40r?s_v2/, "Tesla V100-SXM2-32GB", "Volta", "7.0.0", "32Gi", "Tesla"],
  [/_NV6ads_A10_/, "NVIDIA A10-4Q", "Ampere", "8.6.0", "4Gi", "NvidiaVWS"],
  [/_NV12ads_A10_/, "NVIDIA A10-8Q", "Ampere", "8.6.0", "8Gi", "NvidiaVWS"],
  [/_NV18ads_A10_/, "NVIDIA A10-12Q", "Ampere", "8.6.0", "12Gi", "NvidiaVWS"],
  [/_NV\w+_A10_/, "NVIDIA A10-24Q", "Ampere", "8.6.0", "24512Mi", "NvidiaVWS"],
  [/_NC\w+_A100_/, "NVIDIA A100 80GB PCIe", "Ampere", "8.0.0", "80Gi"],
  [/_ND96asr_(A100_)?v4/, "NVIDIA A100-SXM4-40GB", "Ampere", "8.0.0", "40Gi"],
  [/_ND\w+_A100_/, "NVIDIA A100-SXM4-80GB", "Ampere", "8.0.0", "80Gi"],
  [/_NC\w+_H100_/, "NVIDIA H100 NVL", "Hopper", "9.0.0", "95830Mi"],
  [/_ND\w+_H100_/, "NVIDIA H100 80GB HBM3", "Hopper", "9.0.0", "81559Mi"],
  [/_H200_/, "NVIDIA H200", "Hopper", "9.0.0", "143771Mi"],
  [/_GB200_/, "NVIDIA GB200", "Blackwell", "10.0.0", "189471Mi"],
];

const type = { string: "gpu" };

const GPUS = MODELS.map(([size, productName, architecture, capability, memory, brand = "Nvidia"]) => ({
  size,
  gpu: {
    driver: NVIDIA_DRIVER,
    attributes: {
      type,
      productName: { string: productName },
      brand: { string: brand },
      architecture: { string: architecture },
      cudaComputeCapability: { version: capability },
    },
    capacity: { memory: { value: memory } },
  },
}));

/** Sizes with the same model of GPU give the same object. */
export const knownGpuOf = (size: string): DeviceTraits | undefined => GPUS.find((each) => each.size.test(size))?.gpu;

export const UNKNOWN_GPU: DeviceTraits = { driver: NVIDIA_DRIVER, attributes: { type } };

/** These come with a node's software, so no catalog knows them. */
export const SOFTWARE_ATTRIBUTES = ["driverVersion", "cudaDriverVersion"];
