// The rows of docs/assumptions.md that a launch test can try, and how its verdicts read.
import type { Check } from "../../../report/answers.ts";
import { sentence } from "../../../report/words.ts";

const ASSUMPTIONS = {
  image: ["The app can read the image's definition", "Onboard the image's group, and correct the class's image."],
  prices: ["The price list has the size, and meters for disks", "Set prices with a NodeOverlay."],
  "spot-quota": ["The spot quota is named lowPriorityCores", "None is needed: it is learnt from refusals."],
  launch: [
    "Azure accepts the app's request, with the roles that it has",
    "Read Azure's words. If they name an action, add it to infra/modules/roles.bicep.",
  ],
  join: [
    "The machine joins, as a Node with the expected provider ID",
    'See "A VM is made, but no node joins" in docs/troubleshooting.md.',
  ],
  ready: ["The node becomes ready for pods", "Check the DaemonSets that should start on it."],
  "node-image": [
    "The Node names its image as AKS's list of images does",
    "Nodes will not drift for newer images, so set their pools' expireAfter. Report it.",
  ],
  tags: [
    "The machine, and its NIC and disk if it has them, carry our tags",
    "Leftovers are not collected: look for them.",
  ],
  "create-only": ["A second PUT of the machine is refused", "A repeated launch may update a machine. Report it."],
  retag: ["New tags can be read back, and leave the machine running", "Only new nodes will get a class's new tags."],
  listing: ["The machine is listed within minutes", "Orphans will be found late, or not at all."],
  events: ["Event Grid tells the app of the machine", "Run joinery doctor. Losses are seen late until then."],
  delete: [
    "The app deletes the machine, and Azure then answers that it is not found",
    "joinery explain nodeclaim says what it waits for.",
  ],
  parts: ["The NIC and disk go with the VM", "None is needed: the app collects them later."],
} as const;

export type Assumption = keyof typeof ASSUMPTIONS;

/** `holds` is undefined where the test could not tell. */
export function verdict(check: Assumption, holds: boolean | undefined, evidence = ""): Check {
  const [assumed, cure] = ASSUMPTIONS[check];
  const lead = holds === undefined ? "Not settled" : holds ? "Confirmed" : "Refuted";
  const message = `${lead}: ${assumed}. ${evidence && sentence(evidence)}`.trim();
  if (holds === false) return { check, result: "failed", message, cure };
  return { check, result: holds ? "ok" : "skipped", message };
}
