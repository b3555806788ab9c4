/** Real size names and shapes. The prices are illustrative: near Azure's list prices, but not a quote. */
export interface Shape {
  /** Without `Standard_`. */
  size: string;
  family: string;
  vcpus: number;
  memoryGiB: number;
  gpus: number;
  arm64: boolean;
  /** The local disk that can hold an ephemeral OS disk, or 0. */
  localDiskGiB: number;
  /** How many data disks it can attach. */
  dataDisks: number;
  pricePerHour: number;
}

type Series = [name: string, family: string, vcpus: number[], gibPerCpu: number, diskPerCpu: number, price: number];

const TO_64 = [2, 4, 8, 16, 32, 48, 64];

// `#` stands for the vCPU count, and the price is per vCPU.
const SERIES: Series[] = [
  ["D#s_v3", "standardDSv3Family", [2, 4, 8, 16], 4, 25, 0.055],
  ["D#s_v5", "standardDSv5Family", [...TO_64, 96], 4, 0, 0.0575],
  ["D#ds_v5", "standardDDSv5Family", TO_64, 4, 37.5, 0.068],
  ["D#as_v5", "standardDASv5Family", [...TO_64, 96], 4, 0, 0.0515],
  ["D#ads_v5", "standardDADSv5Family", TO_64, 4, 37.5, 0.062],
  ["D#ls_v5", "standardDLSv5Family", TO_64, 2, 0, 0.051],
  ["D#ps_v5", "standardDPSv5Family", TO_64, 4, 0, 0.046],
  ["D#pds_v5", "standardDPDSv5Family", [4, 8, 16], 4, 37.5, 0.054],
  ["D#pls_v5", "standardDPLSv5Family", [2, 4, 8, 16, 32], 2, 0, 0.041],
  ["D#s_v6", "StandardDsv6Family", [2, 4, 8, 16], 4, 0, 0.0605],
  ["D#as_v6", "standardDav6Family", [2, 4, 8, 16], 4, 0, 0.0585],
  ["E#s_v5", "standardESv5Family", [2, 4, 8, 16, 20, 32, 48, 64], 8, 0, 0.0755],
  ["E#as_v5", "standardEASv5Family", [2, 4, 8, 16, 20, 32, 48, 64], 8, 0, 0.068],
  ["E#ps_v5", "standardEPSv5Family", [2, 4, 8, 16], 8, 0, 0.0605],
  ["F#s_v2", "standardFSv2Family", [...TO_64, 72], 2, 16, 0.0508],
];

type Gpu = [size: string, family: string, vcpus: number, memoryGiB: number, gpus: number, disk: number, price: number];

const GPUS: Gpu[] = [
  ["NC4as_T4_v3", "Standard NCASv3_T4 Family", 4, 28, 1, 176, 0.631],
  ["NC8as_T4_v3", "Standard NCASv3_T4 Family", 8, 56, 1, 352, 0.902],
  ["NC16as_T4_v3", "Standard NCASv3_T4 Family", 16, 110, 1, 352, 1.445],
  ["NC64as_T4_v3", "Standard NCASv3_T4 Family", 64, 440, 4, 2816, 5.222],
  ["NC6s_v3", "standardNCSv3Family", 6, 112, 1, 736, 3.366],
  ["NC12s_v3", "standardNCSv3Family", 12, 224, 2, 1474, 6.732],
  ["NC24s_v3", "standardNCSv3Family", 24, 448, 4, 2948, 13.464],
  ["NC24ads_A100_v4", "StandardNCADSA100v4Family", 24, 220, 1, 64, 4.408],
  ["NC48ads_A100_v4", "StandardNCADSA100v4Family", 48, 440, 2, 128, 8.815],
  ["NC96ads_A100_v4", "StandardNCADSA100v4Family", 96, 880, 4, 256, 17.63],
  ["NV36ads_A10_v5", "StandardNVADSA10v5Family", 36, 440, 1, 1440, 3.84],
];

const dataDisksOf = (vcpus: number) => Math.min(2 * vcpus, 32);

export const SHAPES: Shape[] = [
  ...SERIES.flatMap(([name, family, counts, gibPerCpu, diskPerCpu, price]) =>
    counts.map((vcpus) => ({
      size: name.replace("#", String(vcpus)),
      family,
      vcpus,
      memoryGiB: vcpus * gibPerCpu,
      gpus: 0,
      arm64: name.includes("#p"),
      localDiskGiB: vcpus * diskPerCpu,
      dataDisks: dataDisksOf(vcpus),
      pricePerHour: vcpus * price,
    })),
  ),
  ...GPUS.map(([size, family, vcpus, memoryGiB, gpus, localDiskGiB, pricePerHour]) => ({
    size,
    family,
    vcpus,
    memoryGiB,
    gpus,
    arm64: false,
    localDiskGiB,
    dataDisks: size.includes("A100") ? 8 * gpus : dataDisksOf(vcpus),
    pricePerHour,
  })),
];
