// Checks a plan by the rules as Kubernetes states them. It shares no logic with the planner, on purpose.
import { parseQuantity } from "../../../shared/api/core/quantity.ts";

const ZONE = "topology.kubernetes.io/zone";
const HOST = "kubernetes.io/hostname";
const SIZE = "node.kubernetes.io/instance-type";
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

function holds({ key, operator, values = [] }, labels = {}) {
  const value = labels[key];
  if (operator === "In" || operator === "NotIn") return values.includes(value) === (operator === "In");
  if (operator === "Exists" || operator === "DoesNotExist") return (value !== undefined) === (operator === "Exists");
  const above = value - values[0];
  return { Gt: above > 0, Gte: above >= 0, Lt: above < 0, Lte: above <= 0 }[operator];
}
const allHold = (rules = [], labels) => rules.every((rule) => holds(rule, labels));
const hasAll = (wanted = {}, labels = {}) => Object.entries(wanted).every(([key, value]) => labels[key] === value);
const meetsOne = (terms, labels) => !terms || terms.some((term) => allHold(term.matchExpressions, labels));
const nodeTerms = (spec) => spec.affinity?.nodeAffinity?.[REQUIRED]?.nodeSelectorTerms;
const wants = (spec, { labels }) => hasAll(spec.nodeSelector, labels) && meetsOne(nodeTerms(spec), labels);

const covers = ({ key, operator, value, effect }, taint) =>
  (!effect || effect === taint.effect) &&
  (operator === "Exists" ? !key || key === taint.key : key === taint.key && (value ?? "") === (taint.value ?? ""));
const tolerates = (spec, { taints }) =>
  taints.every((taint) => taint.effect === "PreferNoSchedule" || spec.tolerations?.some((each) => covers(each, taint)));
const mayRun = (spec, node) => wants(spec, node) && tolerates(spec, node);

function requestsOf(specs) {
  const sum = { pods: specs.length };
  for (const { resources } of specs.flatMap(({ containers }) => containers)) {
    for (const [name, text] of Object.entries({ ...resources?.limits, ...resources?.requests }))
      sum[name] = (sum[name] ?? 0) + parseQuantity(name, text);
  }
  return sum;
}
const portsOf = (specs) =>
  specs.flatMap(({ containers }) => containers.flatMap(({ ports = [] }) => ports.map(({ hostPort }) => hostPort)));

/** Every new node that a pool may launch. */
export function launchable({ pools, daemonSets }, customLabels = {}) {
  return pools.flatMap(({ pool, instanceTypes }) => {
    const { metadata, spec } = pool.spec.template;
    const firstValues = Object.fromEntries(
      spec.requirements.flatMap(({ key, operator, values }) => (operator === "In" ? [[key, values[0]]] : [])),
    );
    const own = { ...firstValues, ...customLabels, ...metadata?.labels, "karpenter.sh/nodepool": pool.metadata.name };
    return instanceTypes.flatMap((type) =>
      type.offerings.flatMap((offering) => {
        const labels = { ...own, ...type.labels, ...offering.labels };
        if (!allHold(spec.requirements, labels)) return [];
        const node = { pool, type, offering, labels, taints: [...(spec.taints ?? []), ...offering.taints] };
        const daemons = daemonSets.map((set) => set.spec.template.spec).filter((daemon) => mayRun(daemon, node));
        return { ...node, allocatable: type.allocatable, daemons };
      }),
    );
  });
}

/** What stops these pods from joining the node, but for their rules about other pods. */
export function misfits(node, pods, storage, present = node.daemons) {
  const specs = pods.map(({ spec }) => spec);
  const problems = [...new Set(specs)].filter((spec) => !mayRun(spec, node)).map(() => "a selector or taint");
  const total = requestsOf([...specs, ...present]);
  for (const [name, amount] of Object.entries(requestsOf(specs)))
    if (amount > 0 && total[name] > (node.allocatable[name] ?? 0)) problems.push(`no ${name}`);
  const ports = portsOf([...specs, ...present]);
  if (portsOf(specs).some((port) => ports.indexOf(port) !== ports.lastIndexOf(port))) problems.push("a host port");
  for (const { persistentVolumeClaim } of specs.flatMap(({ volumes = [] }) => volumes)) {
    const claim = storage.claims.find(({ metadata }) => metadata.name === persistentVolumeClaim?.claimName);
    const volume = storage.volumes.find(({ metadata }) => metadata.name === claim?.spec.volumeName);
    if (!meetsOne(volume?.spec.nodeAffinity?.required.nodeSelectorTerms, node.labels)) problems.push("a volume");
  }
  return problems;
}

const namespaceOf = ({ metadata }) => metadata.namespace ?? "default";
const selects = (owner, { labelSelector, namespaces }, pod) =>
  (namespaces ?? [namespaceOf(owner)]).includes(namespaceOf(pod)) &&
  hasAll(labelSelector.matchLabels, pod.metadata.labels) &&
  allHold(labelSelector.matchExpressions, pod.metadata.labels);

const rulesOf = ({ affinity, topologySpreadConstraints = [] }) => [
  ...(affinity?.podAntiAffinity?.[REQUIRED] ?? []).map((term) => ({ kind: "apart", term })),
  ...(affinity?.podAffinity?.[REQUIRED] ?? []).map((term) => ({ kind: "near", term })),
  ...topologySpreadConstraints.flatMap((term) =>
    term.whenUnsatisfiable === "DoNotSchedule" ? { kind: "spread", term } : [],
  ),
];

/** `seats` holds every pod, bound or new, with its node. */
export function topologyProblems(seats, domains) {
  const problems = [];
  // Pods that share a rule, and all that it depends on, are judged together.
  const held = seats.flatMap((seat) => rulesOf(seat.pod.spec).map((rule) => ({ ...rule, seat })));
  const idOf = ({ kind, term, seat: { pod } }) =>
    JSON.stringify([
      kind,
      term,
      namespaceOf(pod),
      pod.spec.nodeSelector,
      nodeTerms(pod.spec),
      pod.spec.tolerations,
      pod.spec.volumes,
    ]);
  for (const holders of Map.groupBy(held, idOf).values()) {
    const { kind, term, seat: first } = holders[0];
    const domainOf = ({ node }) => node.labels[term.topologyKey];
    const selected = seats.filter(({ pod }) => selects(first.pod, term, pod));
    const byDomain = Map.groupBy(selected, domainOf);
    const own = new Set(holders.map(({ seat }) => seat));
    const fail = (seat) => problems.push(`${seat.pod.metadata.name} breaks its ${kind} rule in ${domainOf(seat)}`);
    const starts = new Set();

    for (const seat of own) {
      const here = byDomain.get(domainOf(seat)) ?? [];
      if (kind === "apart") {
        if (domainOf(seat) && here.some((other) => other !== seat && (seat.isNew || other.isNew))) fail(seat);
      } else if (!seat.isNew) {
        continue;
      } else if (domainOf(seat) === undefined) {
        fail(seat);
      } else if (kind === "near" && !here.some((other) => !other.isNew || !own.has(other))) {
        // The first of a set of pods that select each other may start one domain.
        if (here.length === 0 || starts.add(domainOf(seat)).size > 1) fail(seat);
      }
    }
    if (kind !== "spread") continue;
    const counted = (domain) => (byDomain.get(domain) ?? []).filter(({ node }) => wants(first.pod.spec, node));
    const all = term.topologyKey === HOST ? [] : domains(term.topologyKey, first.pod.spec);
    const least = all.length < (term.minDomains ?? 1) ? 0 : Math.min(...all.map((domain) => counted(domain).length));
    for (const [domain, [seat]] of Map.groupBy(
      [...own].filter(({ isNew }) => isNew),
      domainOf,
    )) {
      // A new pod without this rule may have come later, and is free to add to the skew.
      if (counted(domain).filter((other) => !other.isNew || own.has(other)).length - least > term.maxSkew) fail(seat);
    }
  }
  return problems;
}

function claimProblems(claim, options, storage) {
  const problems = [];
  const allowed = options.filter(({ labels }) => allHold(claim.requirements, labels));
  const chosen = allowed.find(({ type, offering }) => type === claim.instanceType && offering === claim.offering);
  if (!chosen?.offering.available) problems.push("its first choice is not on sale, or not allowed");
  // Whichever of them the launch falls back on must hold the pods.
  const distinct = Map.groupBy(allowed, (node) => (claim.pods.length > 20 ? node.type.allocatable : node));
  for (const node of [chosen ?? [], ...[...distinct.values()].map(([first]) => first)].flat())
    problems.push(...misfits(node, claim.pods, storage).map((problem) => `${node.type.name} has ${problem}`));
  for (const { key, minValues } of claim.minValuesRelaxed ? [] : claim.pool.spec.template.spec.requirements) {
    if (new Set(allowed.map(({ labels }) => labels[key])).size < minValues) problems.push(`too few values of ${key}`);
  }
  return { chosen, problems };
}

/** Every way in which the plan is wrong. */
export function violations(input, plan) {
  const problems = [];
  const listed = [...plan.claims, ...plan.placements].flatMap(({ pods }) => pods);
  listed.push(...plan.unschedulable.map(({ pod }) => pod));
  const distinct = new Set(listed);
  if (listed.length !== input.pods.length || !input.pods.every((pod) => distinct.has(pod)))
    problems.push("not every pod is listed exactly once");

  const seats = input.nodes.flatMap((node) => node.pods.map((pod) => ({ pod, node, isNew: false })));
  for (const { node: name, pods } of plan.placements) {
    const node = input.nodes.find((each) => each.name === name);
    const daemons = input.daemonSets.map((set) => set.spec.template.spec).filter((spec) => mayRun(spec, node));
    const hasDaemons = node.pods.some(({ metadata }) => metadata.ownerReferences?.[0].kind === "DaemonSet");
    const present = [...node.pods.map(({ spec }) => spec), ...(hasDaemons ? [] : daemons)];
    if (node.closed) problems.push(`${name} is closed`);
    problems.push(...misfits(node, pods, input.storage, present).map((problem) => `${name} has ${problem}`));
    seats.push(...pods.map((pod) => ({ pod, node, isNew: true })));
  }

  const everyNode = launchable(input);
  const known = new Map();
  for (const [index, claim] of plan.claims.entries()) {
    const id = JSON.stringify(claim.labels);
    if (!known.has(id))
      known.set(
        id,
        Map.groupBy(id === "{}" ? everyNode : launchable(input, claim.labels), ({ type }) => type.name),
      );
    const names = claim.requirements.find(({ key }) => key === SIZE).values;
    const options = names.flatMap((name) => known.get(id).get(name) ?? []).filter(({ pool }) => pool === claim.pool);
    const { chosen, problems: own } = claimProblems(claim, options, input.storage);
    problems.push(...own.map((problem) => `claim ${index}: ${problem}`));
    const node = { ...chosen, labels: { ...chosen?.labels, [HOST]: `claim ${index}` } };
    seats.push(...claim.pods.map((pod) => ({ pod, node, isNew: true })));
  }

  // kube-scheduler knows only the domains that have a node. A new node with no zone is not counted until it exists.
  const places = [
    ...new Set([...input.nodes, ...seats.map(({ node }) => node).filter(({ labels }) => labels[ZONE] !== "0")]),
  ];
  const domains = (key, spec) => [...new Set(places.flatMap((node) => (wants(spec, node) && node.labels[key]) || []))];
  problems.push(...topologyProblems(seats, domains));

  for (const { description, remaining, charge } of input.limits) {
    const used = plan.claims.reduce(
      (sum, each) => sum + charge(each.pool.metadata.name, each.instanceType, each.offering),
      0,
    );
    if (used > Math.max(0, remaining) + 1e-9) problems.push(`exceeds ${description}`);
  }
  return problems;
}
