import { Document, visit } from "yaml";
import { counted } from "../../shared/report/words.ts";
import { YAML_OPTIONS } from "../convert.ts";
import type { Fields } from "../manifests/documents.ts";
import { escaped, indented, plain, section, wrapped } from "../terminal.ts";
import type { Selecting } from "./selectors.ts";
import type { Translation } from "./translate.ts";

/** What `joinery import -o json` prints. It has no `workloads` unless some were given to look through. */
export interface ImportReport extends Translation {
  workloads?: Selecting[];
}

function yamlOf(manifest: Fields): string {
  const document = new Document(manifest, YAML_OPTIONS);
  visit(document, {
    // Kubernetes reads more forms as numbers than this library knows of.
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && !/^[a-z/][\w./-]*$/i.test(scalar.value)) scalar.type = "QUOTE_DOUBLE";
    },
    Pair(_, { key, value }) {
      if (String(key) === "values") Object.assign(value as object, { flow: true });
    },
  });
  return escaped(document.toString({ lineWidth: 0, flowCollectionPadding: false, doubleQuotedAsJSON: true }));
}

const comment = (text: string) => `# ${plain(text).replace(/[\uFFFE\uFFFF]/g, "\uFFFD")}\n`;

export const manifestsText = ({ pools }: Translation): string =>
  pools
    .map(
      ({ name, was, notes, manifests }) =>
        [`From agent pool ${name}: ${was}.`, ...notes].map(comment).join("") + manifests.map(yamlOf).join("---\n"),
    )
    .join("---\n");

const NOT_LOOKED_FOR = "Not looked for. Add your manifests or a dump with -f, or add --from-cluster.";

export function reportText({ pools, leftOut, workloads }: ImportReport): string {
  const lines = (text: string) => wrapped(plain(text));
  const byWorkload = Map.groupBy(workloads ?? [], ({ workload }) => workload);
  const changes = [...byWorkload].flatMap(([workload, rules]) => [
    plain(workload),
    ...indented(rules.flatMap(({ selects, change }) => wrapped(plain(`${selects}. ${change}`), 4))),
  ]);
  const names = pools.map(({ name }) => name).join(", ");
  return [
    pools.length > 0 ? `Imported ${counted(pools.length, "pool")}: ${names}.` : "No pool was imported.",
    ...section(
      "Left out",
      leftOut.flatMap(({ name, reason }) => lines(`${name}: ${reason}`)),
    ),
    ...section(
      "Not carried over",
      pools.flatMap(({ name, notes }) => notes.flatMap((note) => lines(`${name}: ${note}`))),
    ),
    ...section(
      "Workloads that select a pool by name",
      pools.length === 0 ? [] : changes.length > 0 ? changes : [workloads ? "None." : NOT_LOOKED_FOR],
    ),
  ].join("\n");
}
