// What AKS accepts as a machine.
import * as z from "zod";
import type { Call } from "../arm/call.ts";
import { tagsSchema } from "../arm/tags.ts";
import { capacityReservationSchema } from "../compute/vm-body.ts";
import { invalid, parseBody, Refusal } from "../refusal.ts";
import type { PoolProperties } from "./pool-body.ts";
import { readPool } from "./pool-checks.ts";

const block = z.looseObject({}).default({});
const taints = z.array(z.string()).default([]);

const machineSchema = z.object({
  zones: z.array(z.string()).max(1).optional(),
  properties: z.looseObject({
    mode: z.enum(["User", "System"]).default("User"),
    priority: z.enum(["Regular", "Spot"]).optional(),
    evictionPolicy: z.enum(["Delete", "Deallocate"]).optional(),
    hardware: z.looseObject({ vmSize: z.string(), ultraSsdEnabled: z.boolean().optional() }),
    kubernetes: z.looseObject({ nodeTaints: taints, nodeInitializationTaints: taints }).prefault({}),
    operatingSystem: block,
    network: block,
    security: block,
    capacityReservation: capacityReservationSchema,
    tags: tagsSchema,
  }),
});

export type MachineBody = z.infer<typeof machineSchema>;

const batchSchema = z.object({
  batchMachines: z
    .array(z.object({ machineName: z.string(), zones: machineSchema.shape.zones, tags: tagsSchema }))
    .max(50),
});

export function readMachine({ body }: Call): MachineBody {
  if (body && typeof body === "object" && "tags" in body)
    throw new Refusal(400, "UnmarshalError", 'Unknown field "tags".');
  return parseBody(machineSchema, body);
}

export function readBatch(header: string) {
  try {
    return parseBody(batchSchema, JSON.parse(header)).batchMachines;
  } catch (error) {
    throw error instanceof Refusal ? error : invalid("BatchPutMachine", "The header is not JSON.");
  }
}

export function checkName(name: string): void {
  if (!/^[a-z0-9][\w-]{0,33}$/i.test(name))
    throw invalid("name", `The machine name '${name}' is malformed or too long.`);
}

/** The same in an agent pool's layout, under an agent pool's checks. */
export function asPool({ headers, state }: Call, { zones, properties }: MachineBody): PoolProperties {
  const { mode, priority, evictionPolicy, hardware, kubernetes, operatingSystem, network, security, ...rest } =
    properties;
  const isSpot = priority === "Spot";
  if (evictionPolicy && !isSpot) throw invalid("evictionPolicy", "Only a spot machine has an eviction policy.");
  if (isSpot && mode === "System" && headers.allowspotvmsystemnode !== "true") {
    throw invalid("mode", "A system machine cannot be a spot machine.");
  }
  const nodeTaints = [...kubernetes.nodeTaints, ...kubernetes.nodeInitializationTaints];
  const blocks = { ...rest, ...hardware, ...kubernetes, ...operatingSystem, ...network, ...security };
  const pool = readPool({
    properties: {
      ...blocks,
      count: 1,
      nodeTaints,
      availabilityZones: zones,
      enableUltraSSD: hardware.ultraSsdEnabled,
      capacityReservationGroupID: rest.capacityReservation?.capacityReservationGroup?.id,
    },
  });
  if (!isSpot) return { ...pool, mode };
  if (state.machinesApi.spotTaint) nodeTaints.push("kubernetes.azure.com/scalesetpriority=spot:NoSchedule");
  return { ...pool, mode, nodeTaints, scaleSetPriority: "Spot", scaleSetEvictionPolicy: evictionPolicy ?? "Delete" };
}
