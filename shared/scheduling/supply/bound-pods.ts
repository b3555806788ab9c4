import type { Pod, PodAffinityTerm } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { cached, lazy, perObject } from "../../util/memo.ts";
import { matchesSelector, selectorKeys } from "../matching/selectors.ts";
import { daemonSetOf } from "../pods/daemons.ts";
import { hostPortsOf } from "../pods/host-ports.ts";
import { requiredAntiAffinity, selectionOf, type Selection } from "../pods/pod-terms.ts";
import { addTo, podRequests } from "../pods/requests.ts";

/** A bound pod's required anti-affinity, which keeps others away from it. */
export interface Repeller {
  pod: Pod;
  selection: Selection;
}

const NO_PODS: Pod[] = [];
/** Only a node that stands for many others has more. */
const MANY_PODS = 250;

/** Facts about one node's pods. Each is worked out on first use, and kept for as long as the caller keeps the list. */
export class BoundPods {
  static readonly of = perObject((pods: Pod[]) => new BoundPods(pods));

  readonly daemons = new Map<string, Pod>();
  readonly hostRepellers: Repeller[] = [];
  readonly domainRepellers: Repeller[] = [];
  /** The labels that the repellers look at. */
  readonly labelKeys = new Set<string>();
  readonly ports = lazy(() => this.#pods.flatMap((pod) => hostPortsOf(pod.spec)));
  /** Undefined when some pod cannot be read, so that the room on the node is unknown. */
  readonly requests = lazy(() => sumRequests(this.#pods));
  readonly #pods: Pod[];
  readonly #labelValues = new Map<string, Set<string | undefined>>();
  readonly #matches = new Map<string, Pod[]>();
  #groups: Map<string, Map<string | undefined, Pod[]>> | undefined;

  private constructor(pods: Pod[]) {
    this.#pods = pods;
    for (const pod of pods) {
      if (pod.metadata.deletionTimestamp) continue;
      const daemonSet = daemonSetOf(pod);
      if (daemonSet) this.daemons.set(daemonSet, pod);
      for (const term of requiredAntiAffinity(pod.spec)) {
        const selection = sharedSelection(term, pod);
        (selection.topologyKey === LABEL.hostname ? this.hostRepellers : this.domainRepellers).push({ pod, selection });
        for (const key of selectorKeys(selection.selector)) this.labelKeys.add(key);
      }
    }
  }

  get repels(): boolean {
    return this.hostRepellers.length + this.domainRepellers.length > 0;
  }

  /** The pods that are staying and have the selection's labels, in whatever namespace. */
  labelled({ id, selector, needed }: Selection): Pod[] {
    // Most selections find nothing on most nodes.
    if (needed && !this.valuesOf(needed.key).has(needed.value)) return NO_PODS;
    return cached(this.#matches, id, () => {
      const likely =
        needed && this.#pods.length > MANY_PODS ? this.#byLabel(needed.key).get(needed.value)! : this.#pods;
      return likely.filter(({ metadata }) => !metadata.deletionTimestamp && matchesSelector(selector, metadata.labels));
    });
  }

  #byLabel(key: string): Map<string | undefined, Pod[]> {
    return cached((this.#groups ??= new Map<string, Map<string | undefined, Pod[]>>()), key, () =>
      Map.groupBy(this.#pods, ({ metadata }) => metadata.labels?.[key]),
    );
  }

  /** What its pods have for this label. */
  valuesOf(key: string): Set<string | undefined> {
    let values = this.#labelValues.get(key);
    if (!values) this.#labelValues.set(key, (values = new Set(this.#pods.map((pod) => pod.metadata.labels?.[key]))));
    return values;
  }
}

const lastSelections = new WeakMap<PodAffinityTerm, { owner: Pod["metadata"]; selection: Selection }>();

/** Replicas have the same term and labels, and so need only one selection. */
function sharedSelection(term: PodAffinityTerm, pod: Pod): Selection {
  const last = lastSelections.get(term);
  const owner = pod.metadata;
  if (last && last.owner.labels === owner.labels && last.owner.namespace === owner.namespace) return last.selection;
  const selection = selectionOf(term, pod);
  lastSelections.set(term, { owner, selection });
  return selection;
}

function sumRequests(pods: Pod[]): { all: Resources; daemons: Resources } | undefined {
  const sums = { all: {}, daemons: {} };
  try {
    for (const pod of pods) {
      const requests = podRequests(pod);
      addTo(sums.all, requests);
      if (daemonSetOf(pod)) addTo(sums.daemons, requests);
    }
    return sums;
  } catch {
    return undefined;
  }
}
