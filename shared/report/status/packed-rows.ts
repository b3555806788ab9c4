// A large cluster's node rows as they are stored, in a quarter of the space: what nodes have in common is said once.
import * as z from "zod";
import { cached } from "../../util/memo.ts";
import { nodeRowSchema, type NodeRow } from "./stored.ts";

const [text, number] = [z.string(), z.number()];
const kindSchema = nodeRowSchema.omit({ name: true, claim: true, createdAtMs: true, requested: true });

export const packedRowsSchema = z
  .object({
    kinds: z.array(kindSchema),
    /** The kind's index, the name, the claim, when it was created, and the CPU, memory, pods and GPUs requested. */
    rows: z.array(z.tuple([z.int(), text, text.nullable(), number.nullable(), number, number, number, number])),
  })
  .refine(({ kinds, rows }) => rows.every(([kind]) => kind in kinds), "a node has no kind");
type Packed = z.infer<typeof packedRowsSchema>;

export function packRows(nodes: NodeRow[]): Packed {
  const kinds: Packed["kinds"] = [];
  const indexes = new Map<string, number>();
  const rows = nodes.map(({ name, claim, createdAtMs, requested, ...kind }): Packed["rows"][number] => {
    const index = cached(indexes, JSON.stringify(kind), () => kinds.push(kind) - 1);
    const { cpu, memory, pods, gpus } = requested;
    return [index, name, claim ?? null, createdAtMs ?? null, cpu, memory, pods, gpus];
  });
  return { kinds, rows };
}

export const unpackRows = ({ kinds, rows }: Packed): NodeRow[] =>
  rows.map(([kind, name, claim, createdAtMs, cpu, memory, pods, gpus]) => ({
    name,
    claim: claim ?? undefined,
    ...kinds[kind]!,
    createdAtMs: createdAtMs ?? undefined,
    requested: { cpu, memory, pods, gpus },
  }));
