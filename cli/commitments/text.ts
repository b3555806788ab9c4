import type { CommitmentReport } from "../../shared/report/commitments.ts";
import { dollars, figure } from "../../shared/util/figures.ts";
import { framedTable, paint, wrapped } from "../terminal.ts";

const NONE = "No commitments are applied, so nodes are chosen by list prices. See: joinery commitments apply --help";

function commitmentRow(row: CommitmentReport["commitments"][number]): string[] {
  const { name, kind, size, location, flexible, term, discount, scopes, expires, notInForce } = row;
  const amount = (value: number) => (kind === "reservation" ? figure(value, 2) : `${dollars(value, 2)}/h`);
  const covers = [
    ...(kind === "reservation" ? [`${size}${flexible ? ", flexible" : ""}`, location] : ["any size"]),
    [term, discount !== undefined && `${figure(discount * 100, 1)}% off`].filter(Boolean).join(", "),
  ];
  const places = scopes?.map((scope) => scope.replace(/^\/subscriptions\/(.{8})[^/]*(\/resourcegroups)?/, "$1…"));
  return [
    name,
    covers.filter(Boolean).join("\n"),
    places?.join("\n") ?? "shared",
    expires?.slice(0, 10) ?? "",
    amount(row.quantity),
    ...[row.used, row.usedByOthers, row.unused].map((value) => (notInForce ? "-" : amount(value))),
  ];
}

export function commitmentsText({ source, commitments, clusters, problems, notes }: CommitmentReport): string {
  if (source === "none") return NONE;
  const head = ["NAME", "COVERS", "SCOPE", "EXPIRES", "QUANTITY", "WE USE", "OTHERS", "UNUSED"];
  const ofClusters = clusters.map(({ name, vms, pricePerHour, uncoveredPerHour }) => [
    name,
    figure(vms),
    dollars(pricePerHour),
    dollars(uncoveredPerHour),
  ]);
  const lines = [
    `They come from ${source === "azure" ? "Azure" : "a file"}.`,
    ...(clusters.length === 0 ? ["No cluster has said what it runs yet. Each does within a minute."] : []),
    ...notes,
  ];
  return [
    commitments.length > 0 ? framedTable(head, commitments.map(commitmentRow), 4) : "There are no commitments.",
    clusters.length > 0 && framedTable(["CLUSTER", "ON-DEMAND VMS", "LIST $/H", "UNCOVERED $/H"], ofClusters, 1),
    wrapped([...lines, ...problems.map(({ message, cure }) => paint.yellow(`${message} ${cure}`))]).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}
