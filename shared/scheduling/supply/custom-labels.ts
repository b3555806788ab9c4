import type { Labels } from "../../api/core/kubernetes.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { allowsValue, integer } from "../matching/requirements.ts";
import type { Terms } from "../pods/node-rules.ts";

type Draft = Map<string, Requirement[]>;

/**
 * The ways in which a pool's claims could fill in its custom labels. Not every combination, which could be millions:
 * enough that each of the pods' `terms` has one, shared where terms agree, and each value of a topology key.
 */
export function customLabelChoices(custom: Requirement[], terms: Terms, topologyKeys: Set<string>): Labels[] {
  if (custom.length === 0) return [{}];
  const open: Draft = Map.groupBy(custom, ({ key }) => key);
  if (!isPossible(open)) return [];

  const drafts = [open];
  for (const term of terms) {
    const asked = term.filter(({ key }) => open.has(key));
    if (asked.length === 0 || !isPossible(narrowed(open, asked))) continue;
    const index = drafts.findIndex((draft) => isPossible(narrowed(draft, asked)));
    if (index < 0) drafts.push(narrowed(open, asked));
    else drafts[index] = narrowed(drafts[index]!, asked);
  }

  let choices = drafts.map(settle);
  for (const [key, requirements] of open) {
    if (!topologyKeys.has(key) || !requirements.some(({ operator }) => operator === "In")) continue;
    const values = valuesFor(requirements);
    choices = choices.flatMap((labels) => values.map((value) => ({ ...labels, [key]: value! })));
  }
  return [...new Map(choices.map((labels) => [JSON.stringify(labels), labels])).values()];
}

function narrowed(draft: Draft, asked: Requirement[]): Draft {
  const result = new Map(draft);
  for (const each of asked) result.set(each.key, [...result.get(each.key)!, each]);
  return result;
}

const isPossible = (draft: Draft) => [...draft.values()].every((requirements) => valuesFor(requirements).length > 0);

function settle(draft: Draft): Labels {
  const chosen = [...draft].map(([key, requirements]) => [key, valuesFor(requirements)[0]] as const);
  return Object.fromEntries(chosen.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** Values that meet all the requirements on one key. Undefined stands for leaving the label out. */
function valuesFor(requirements: Requirement[]): (string | undefined)[] {
  const listed = requirements.find(({ operator }) => operator === "In")?.values;
  const candidates = listed ?? [...wholeNumbers(requirements), undefined];
  return candidates.filter((value) => requirements.every((each) => allowsValue(each, value)));
}

/** From the lower bound up, and more of them than the requirements can exclude one by one. */
function wholeNumbers(requirements: Requirement[]): string[] {
  const bounds = requirements.filter(({ operator }) => operator === "Gt" || operator === "Gte");
  const lowest = Math.max(0, ...bounds.map(({ values }) => integer(values?.[0]) || 0));
  const excluded = new Set(requirements.flatMap(({ values }) => values ?? [])).size;
  return Array.from({ length: excluded + 2 }, (_, step) => String(lowest + step));
}
