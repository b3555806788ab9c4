// A file of commitments: in Joinery's own form, or as the Azure CLI prints them.
import { Option } from "commander";
import * as z from "zod";
import { regionName } from "../../shared/api/resource-id.ts";
import { PLAN_TERMS } from "../../shared/catalog/types.ts";
import type { Commitment } from "../../shared/commitments/commitment.ts";
import {
  azureItemSchema,
  commitmentsIn,
  scopeIdOf,
  withDistinctNames,
  type AzureItem,
} from "../../shared/commitments/from-azure.ts";
import { UsageError } from "../errors.ts";
import { checkedBy } from "../manifests/checked.ts";
import { documentsIn, isFields } from "../manifests/documents.ts";
import { readSource, type SourceFile } from "../manifests/files.ts";

const MOST_COMMITMENTS = 2000;
const AZ = "`az reservations list` or `az billing-benefits savings-plan list`";

export const commitmentsOption = (): Option =>
  new Option("--commitments <file>", "reservations and savings plans that are already paid for");

/** Templates often quote their numbers. */
const amount = (error: string) =>
  z.preprocess(
    (value) => (typeof value === "string" && value.trim() ? Number(value) : value),
    z.number({ error }).min(0, error).max(1e9, error),
  );
const WHOLE = "must be a whole number of VMs, such as 10";
const PERCENT = "must be a percentage from 0% to under 100%, such as 30%";
const discount = z
  .union([z.string().regex(/^\d+(\.\d+)? ?%$/, PERCENT), z.number()], PERCENT)
  .transform((value) => (typeof value === "string" ? parseFloat(value) / 100 : value))
  .pipe(z.number().min(0, PERCENT).lt(1, PERCENT));
const date = z
  .union([z.iso.date(), z.iso.datetime({ offset: true })], "must be a date such as 2028-03-01")
  .transform(Date.parse);
const scope = z
  .string()
  .regex(
    /^(\/subscriptions\/)?[0-9a-f-]{36}(\/resourceGroups\/[^/]+)?\/?$/i,
    "must be a subscription's ID, or ID/resourceGroups/NAME",
  )
  .transform(scopeIdOf);

const common = {
  name: z.string().min(1).max(200).optional(),
  term: z.enum(PLAN_TERMS, "must be P1Y or P3Y").optional(),
  discount: discount.optional(),
  scopes: z.array(scope).min(1).optional(),
  starts: date.optional(),
  expires: date.optional(),
  usedByOthers: amount("must be a number that is not negative").optional(),
};

/** A misspelt `expires` or `scopes` would count a commitment where it pays nothing. */
const only = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `has no field ${issue.keys.slice(0, 3).join(", ")}; its fields are ${Object.keys(shape).join(", ")}`
        : undefined,
  });

const ownSchema = only({
  reservations: z
    .array(
      only({
        size: z.string().regex(/^(Standard|Basic)_\w[\w-]*$/i, "must be a VM size, such as Standard_E8s_v5"),
        location: z
          .string()
          .regex(/^[a-z][a-z0-9 ]*$/i, "must be a region's name, such as westus2")
          .transform(regionName),
        quantity: amount(WHOLE).refine(Number.isInteger, WHOLE),
        flexible: z.boolean("must be true or false").optional(),
        ...common,
      }),
    )
    .nullish(),
  savingsPlans: z
    .array(
      only({
        dollarsPerHour: amount("must be a number of dollars, such as 5"),
        ...common,
      }),
    )
    .nullish(),
});

function ownCommitments(value: unknown, where: string): Commitment[] {
  const { reservations, savingsPlans } = checkedBy<z.infer<typeof ownSchema>>(ownSchema, value, where);
  const times = <T extends { starts?: number; expires?: number }>({ starts, expires, ...rest }: T) => ({
    ...rest,
    startsAtMs: starts,
    expiresAtMs: expires,
  });
  return [
    ...(reservations ?? []).map(times).map((each): Commitment => ({ kind: "reservation", name: each.size, ...each })),
    ...(savingsPlans ?? []).map(times).map(({ dollarsPerHour: quantity, ...each }): Commitment => ({
      kind: "savingsPlan",
      name: "savings plan",
      quantity,
      ...each,
    })),
  ];
}

function azureItem(value: unknown, where: string): AzureItem {
  const item = checkedBy<AzureItem>(azureItemSchema, value, where);
  const isReservation = item.sku?.name && typeof item.quantity === "number";
  if (item.commitment || (isReservation && item.location)) return item;
  // Some products' reservations have no region.
  if (isReservation && !/^VirtualMachines$/i.test(item.reservedResourceType ?? "VirtualMachines")) return item;
  throw new UsageError(
    `${where}: is no reservation, with sku.name, location and quantity, and no savings plan, with commitment; give the lists "reservations" and "savingsPlans", or the output of ${AZ}`,
  );
}

export function parseCommitments(file: SourceFile): Commitment[] {
  // The output of two commands may be in one file, one list after the other.
  const text = file.text.replace(/^(\]|\[\])\s*(?=\[)/gm, "$1\n---\n");
  const documents = documentsIn({ ...file, text }).filter(({ value }) => value !== null);
  if (documents.length === 0)
    throw new UsageError(`${file.name}: is empty; to say that there are no commitments, write "reservations: []"`);

  const [own, items]: [Commitment[][], AzureItem[][]] = [[], []];
  for (const { value, where: numbered } of documents) {
    const where = documents.length > 1 ? numbered : file.name;
    const listed = isFields(value) && Array.isArray(value.value) ? value.value : value;
    if (Array.isArray(listed)) items.push(listed.map((item, at) => azureItem(item, `${where}, item ${at + 1}`)));
    else if (isFields(value) && !("sku" in value)) own.push(ownCommitments(value, where));
    else items.push([azureItem(value, where)]);
  }
  const all = [...own.flat(), ...commitmentsIn(items.flat()).map(({ commitment }) => commitment)];
  if (all.length > MOST_COMMITMENTS)
    throw new UsageError(`${file.name}: has over ${MOST_COMMITMENTS} commitments; add up those that are alike`);
  return withDistinctNames(all);
}

export const readCommitments = async (path: string | undefined): Promise<Commitment[] | undefined> =>
  path === undefined ? undefined : parseCommitments(await readSource(path));
