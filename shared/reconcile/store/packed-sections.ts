// A launch writes the ledger several times, and a few of its sections have an entry for every node. Once those are
// large they are stored compressed, under `packed`. A release that does not know that key works them out anew.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod";
import { ledgerSchema, type Ledger } from "../../model/ledger/ledger.ts";
import { perObject } from "../../util/memo.ts";

const SECTIONS = ["activity", "verdicts", "holds"] as const;
const MOST_PLAIN_ENTRIES = 200;

const packedOf = perObject((entries: object): string | undefined =>
  Object.keys(entries).length > MOST_PLAIN_ENTRIES
    ? deflateRawSync(JSON.stringify(entries), { level: 3 }).toString("base64")
    : undefined,
);

export function packLedger(ledger: Ledger): object {
  const large = SECTIONS.filter((name) => packedOf(ledger[name]));
  if (large.length === 0) return ledger;
  return {
    ...ledger,
    ...Object.fromEntries(large.map((name) => [name, {}])),
    packed: Object.fromEntries(large.map((name) => [name, packedOf(ledger[name])])),
  };
}

/** One that is damaged is one entry that is not valid, so the rest of the ledger stands. */
const packedSection = (name: (typeof SECTIONS)[number]) =>
  z
    .string()
    .transform((text, context) => {
      try {
        return ledgerSchema.shape[name].parse(JSON.parse(inflateRawSync(Buffer.from(text, "base64")).toString()));
      } catch {
        context.addIssue("cannot be unpacked");
        return z.NEVER;
      }
    })
    .optional();

export const storedLedgerSchema: z.ZodType<Ledger> = ledgerSchema
  .extend({ packed: z.object(Object.fromEntries(SECTIONS.map((name) => [name, packedSection(name)]))).optional() })
  .transform(({ packed, ...ledger }) => ({ ...ledger, ...packed }));
