// What each route of the status API accepts. The command line words the same problems for its flags.
import * as z from "zod";
import { clusterName } from "../../shared/api/cluster.ts";
import { SUBJECTS } from "../../shared/report/answers.ts";
import { parseDuration } from "../../shared/util/duration.ts";

const cluster = clusterName.optional();
const NAME = "[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?";
const LIMIT = "must be a whole number from 1 to 1000";

const search = z.string().max(320, "must be at most 320 characters").optional();

const BY = "must be namespace, workload, pool, cluster or label:KEY, such as label:team";
const MOMENT = "must be a length such as 24h or 30d, a date such as 2026-03-01, or a time such as 2026-03-02T09:00:00Z";
const dateOrTime = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

const moment = z.string().transform((text, context) => {
  if (dateOrTime.safeParse(text).success) return { atMs: Date.parse(text) };
  const agoMs = parseDuration(text.replace(/^(\d+)d/, (_, days) => `${Number(days) * 24}h`)) ?? NaN;
  if (agoMs >= 0 && agoMs < Infinity) return { agoMs };
  context.addIssue(MOMENT);
  return z.NEVER;
});

export const QUERIES = {
  fleet: z.strictObject({ cluster, nodes: z.stringbool("must be true or false").optional() }),
  doctor: z.strictObject({ cluster }),
  metrics: z.strictObject({ cluster }),
  pending: z.strictObject({ cluster, search }),
  demand: z.strictObject({ cluster }),
  spend: z.strictObject({
    cluster,
    by: z
      .string()
      .regex(/^(namespace|workload|pool|cluster|label:[A-Za-z0-9][\w./-]{0,316})$/, BY)
      .default("namespace"),
    since: moment.prefault("24h"),
    until: moment.optional(),
  }),
  savings: z.strictObject({ cluster }),
  journal: z.strictObject({
    cluster,
    limit: z.coerce.number(LIMIT).int(LIMIT).min(1, LIMIT).max(1000, LIMIT).default(50),
    until: z.iso
      .datetime({ offset: true, error: "must be a time such as 2026-03-02T09:00:00Z" })
      .transform(Date.parse)
      .optional(),
    before: z
      .string()
      .regex(/^\d{4}-\d\d-\d\dT\d{4}(_\d{3,9})?(\.\d{1,9})?$/, "must be the `older` of an earlier answer")
      .optional(),
    search,
  }),
  explain: z.strictObject({
    cluster,
    kind: z.enum(SUBJECTS, `must be one of ${SUBJECTS.join(", ")}`),
    name: z
      .string("is missing")
      .regex(new RegExp(`^${NAME}(/${NAME})?$`), "must be a Kubernetes name, or NAMESPACE/NAME"),
  }),
};

export const problemsIn = ({ issues }: z.ZodError, nameOf: (parameter: string) => string): string =>
  issues
    .map(({ path, message }) => (path.length > 0 ? `${nameOf(path.join("."))} ${message}.` : `${message}.`))
    .join(" ");
