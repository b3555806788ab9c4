import { kubeletSettingsFor, type KubeletSettings } from "../../api/resources/kubelet.ts";
import type { Labels } from "../../api/core/kubernetes.ts";
import { AKS_DOMAIN, ANNOTATION, GROUP, LABEL, nodeClassLabel, REGIONAL_ZONE, TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { optionsAskedBy } from "../../catalog/node-options.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { claimsIn, classOf, isStandaloneKaito, poolNameOf, poolOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { KAITO_DISK_REQUESTS, KAITO_GIVE_UP, kaitoLabels } from "../../model/kaito.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import { uidOf } from "../../model/objects.ts";
import { allows, allowsValue } from "../../scheduling/matching/requirements.ts";
import { customLabelChoices } from "../../scheduling/supply/custom-labels.ts";
import { labelsOf, type LaunchCandidate } from "../../scheduling/supply/node-template.ts";
import type { Limit } from "../../scheduling/types.ts";
import { BoundedMap, cached, perObject } from "../../util/memo.ts";
import { breakerLimits } from "../breaker/backoffs.ts";
import { steeringFor } from "../breaker/steering.ts";
import { classUnready, type Unready } from "../pools/class-status.ts";
import { limitsOfPools, poolTemplates, sharedLimits } from "../pools/limits.ts";
import { instanceTypesOf } from "../pools/offerings.ts";
import { launchInvoice, type LaunchInvoice } from "./launch-invoice.ts";

/** What a claim may be launched as. */
interface LaunchOptions {
  nodeClass: NodeClass;
  template: LaunchTemplate;
  kubelet: KubeletSettings;
  instanceTypes: InstanceType[];
}

export interface LaunchChoice extends LaunchOptions, LaunchCandidate {
  labels: Labels;
  runnersUp: LaunchCandidate[];
}

export const offeringName = ({ instanceType, offering }: LaunchCandidate): string =>
  `${instanceType.name}/${offering.zone}/${offering.capacityType}`;

export function optionsFor(facts: Facts, claim: NodeClaim): LaunchOptions | Unready {
  const nodeClass = classOf(facts, claim);
  const ref = claim.spec.nodeClassRef;
  const unready = classUnready(facts, nodeClass, `${ref.kind} ${ref.name}`);
  if (unready || !nodeClass) return unready as Unready;

  const template = launchTemplateOf(nodeClass, facts.cluster);
  const parsed = kubeletSettingsFor(claim.metadata.annotations, nodeClass);
  const invalid = (message: string): Unready => ({ status: "False", reason: "InvalidKubeletSettings", message });
  if ("problem" in parsed) return invalid(parsed.problem);
  const [problem] = template.kubeletProblems(parsed.settings);
  if (problem) return invalid(problem);

  const pool = { name: poolNameOf(claim), labels: poolOf(facts, claim)?.spec.template.metadata?.labels };
  return {
    nodeClass,
    template,
    kubelet: parsed.settings,
    instanceTypes: instanceTypesOf(
      facts,
      nodeClass,
      parsed.settings,
      pool,
      optionsAskedBy(claim.metadata.labels, claim.spec.requirements),
    ),
  };
}

/**
 * Gives each claim that awaits a machine its offering, in turn, charging the limits as it goes.
 * The limits that come back are what is left for new claims.
 */
export function chooseAll(facts: Facts): { choices: Map<NodeClaim, LaunchChoice | Unready>; limits: Limit[] } {
  const templates = poolTemplates(facts);
  const ofBreaker = breakerLimits(facts);
  const ofPools = [...ofBreaker, ...limitsOfPools(facts)];
  const shared = sharedLimits(facts, (name) => templates.get(name));
  const choices = new Map<NodeClaim, LaunchChoice | Unready>();
  const invoice = launchInvoice(facts);

  for (const claim of claimsIn(facts, "pending")) {
    const options = optionsFor(facts, claim);
    if ("status" in options) {
      choices.set(claim, options);
      continue;
    }
    const name = `claim/${claim.metadata.name}`;
    templates.set(name, options.template);
    const charges = ({ instanceType, offering }: LaunchCandidate) => [
      ...ofPools.map((limit) => ({ limit, amount: limit.charge(poolNameOf(claim) ?? "", instanceType, offering) })),
      ...shared.map((limit) => ({ limit, amount: limit.charge(name, instanceType, offering) })),
    ];
    const exceeded = (candidate: LaunchCandidate) =>
      charges(candidate).find(({ limit, amount }) => amount > 0 && amount > limit.remaining);
    const choice = choose(facts, claim, options, (candidate) => exceeded(candidate)?.limit, ofBreaker, invoice);
    if ("offering" in choice) invoice.take(claim, choice);
    if ("offering" in choice) for (const { limit, amount } of charges(choice)) limit.remaining -= amount;
    choices.set(claim, choice);
  }
  return { choices, limits: [...ofPools, ...shared] };
}

/** In a burst, each waiting claim is looked at again for every chunk that is sent. */
const rankings = perObject<InstanceType[], BoundedMap<LaunchCandidate[]>>(() => new BoundedMap(500));

function choose(
  facts: Facts,
  claim: NodeClaim,
  options: LaunchOptions,
  exceeds: (candidate: LaunchCandidate) => Limit | undefined,
  ofBreaker: Limit[],
  invoice: LaunchInvoice,
): LaunchChoice | Unready {
  const own = ownLabels(facts, claim, options);
  const request = requestOf(facts, claim, own);
  const suitable = cached(rankings(options.instanceTypes), JSON.stringify(request), () =>
    suitableFor(request, options.instanceTypes),
  );
  const listed = suitable.filter(({ offering }) => offering.available);
  const isAllowed = (candidate: LaunchCandidate) => !exceeds(candidate);
  const isPlanned = listed[0] && offeringName(listed[0]) === request.firstChoice && isAllowed(listed[0]);
  const available = isPlanned ? listed : invoice.cheapestFirst(claim, options.nodeClass, listed);
  const steer = steeringFor(facts, claim);
  const best = steer ? steer(available.filter(isAllowed)) : available.find(isAllowed);
  if (best) {
    const others = available.filter(
      (other) => other.instanceType !== best.instanceType && other.offering.zone === best.offering.zone,
    );
    return { ...options, ...best, labels: labelsOf(own, best), runnersUp: others.slice(0, 3) };
  }

  const last = facts.ledger.launches[uidOf(claim)]?.failure?.message;
  const [first] = available;
  let cause =
    "no size in the region meets the claim's requirements and requests, or the subscription may not use it there";
  if (first) cause = `${first.instanceType.name} would exceed ${exceeds(first)?.description}`;
  else if (suitable.length > 0) cause = last ?? "Azure has lately refused each of them";
  const isKnown = first ? available.some((each) => ofBreaker.includes(exceeds(each)!)) : suitable.length > 0;
  const message = first && isKnown ? cause : `${KAITO_GIVE_UP}: ${cause}`;
  return { status: "False", reason: "InsufficientCapacityError", message, isKnown };
}

const CAPACITY_KEYS = [LABEL.capacityType, TAINT.aksSpot.key, `${AKS_DOMAIN}/priority`];

/** All that decides which offerings suit a claim, and in what order. */
function requestOf(facts: Facts, claim: NodeClaim, own: Labels) {
  const { requirements } = claim.spec;
  const { [ANNOTATION.firstChoice]: firstChoice, [ANNOTATION.plan]: plan } = claim.metadata.annotations ?? {};
  // Spot can vanish, so a claim made by hand gets it only by asking. On AKS so does a static pool's, since no plan has
  // checked that its pods and daemons tolerate AKS's taint.
  const isImplied = plan !== undefined && claim.spec.nodeClassRef.kind !== "AKSNodeClass";
  const allowsSpot = isImplied || requirements.some(({ key }) => CAPACITY_KEYS.includes(key));
  // KAITO leaves the zone to Azure, which has the best chance of finding a GPU.
  const prefersRegional = isStandaloneKaito(facts, claim);
  return { requirements, own, requests: requestsOf(facts, claim), firstChoice, allowsSpot, prefersRegional };
}

/** The plan's first choice, then the cheapest; spot and zonal first among equals. */
function suitableFor(request: ReturnType<typeof requestOf>, instanceTypes: InstanceType[]): LaunchCandidate[] {
  const { requirements, own, firstChoice, allowsSpot, prefersRegional } = request;
  const named = requirements.find(({ key, operator }) => key === LABEL.instanceType && operator === "In")?.values;
  const requests = Object.entries(request.requests);
  const isSpot = ({ offering }: LaunchCandidate) => offering.capacityType === "spot";
  return instanceTypes
    .filter(({ name }) => named?.includes(name) ?? true)
    .filter(({ allocatable }) => requests.every(([resource, amount]) => amount <= (allocatable[resource] ?? 0)))
    .flatMap((instanceType) => instanceType.offerings.map((offering) => ({ instanceType, offering })))
    .filter((candidate) => (allowsSpot || !isSpot(candidate)) && allows(requirements, labelsOf(own, candidate)))
    .map((candidate) => ({
      ...candidate,
      second: Number(offeringName(candidate) !== firstChoice),
      cost: candidate.offering.price + candidate.instanceType.nodeCost,
      tie: Number(!isSpot(candidate)) * 2 + Number((candidate.offering.zone === REGIONAL_ZONE) !== prefersRegional),
    }))
    .sort((a, b) => a.second - b.second || a.cost - b.cost || a.tie - b.tie);
}

export function requestsOf(facts: Facts, claim: NodeClaim): Record<string, number> {
  const requests = parseResources(claim.spec.resources?.requests);
  for (const name of isStandaloneKaito(facts, claim) ? KAITO_DISK_REQUESTS : ["storage"]) delete requests[name];
  return requests;
}

const catalogKeys = perObject(
  (types: InstanceType[]) =>
    new Set(types.flatMap(({ labels, offerings }) => Object.keys({ ...labels, ...offerings[0]?.labels }))),
);

/** The claim's labels that no size decides, with a value for each custom key that it requires. */
export function ownLabels(facts: Facts, claim: NodeClaim, { instanceTypes }: LaunchOptions): Labels {
  const decided = catalogKeys(instanceTypes);
  const isWellKnown = (key: string) =>
    key.startsWith(`${GROUP.azure}/sku-`) || /^(\w+[.-])*(beta\.kubernetes\.io|csi\.azure\.com)\//.test(key);
  const { requirements } = claim.spec;
  const needsValue = (key: string) => requirements.some((each) => each.key === key && !allowsValue(each, undefined));
  const custom = requirements.filter(({ key }) => !decided.has(key) && !isWellKnown(key) && needsValue(key));
  const [labels = {}] = customLabelChoices(custom, [], new Set());
  const ref = claim.spec.nodeClassRef;
  Object.assign(
    labels,
    isStandaloneKaito(facts, claim) ? kaitoLabels(claim) : { [nodeClassLabel(ref)]: ref.name },
    claim.metadata.labels,
  );
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !decided.has(key)));
}
