import { randomUUID } from "node:crypto";
import type { AzureMachine } from "../../sandbox/azure/types.ts";
import {
  aksClass,
  classIn,
  onDemandPool,
  pendingPod,
  type PoolOptions,
  spotPool,
} from "../../sandbox/simulate/builders.ts";
import { waitFor } from "../../sandbox/wait.ts";
import { isTrue } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { dollars, HOURS_PER_MONTH, sumOf } from "../../shared/util/figures.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { perHour, priceOf, type Stage } from "./demo-stage.ts";

interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}

const HOME_QUOTA_CORES = 32;
const ON_AKS = { classKind: "AKSNodeClass" } as const;
const general = (more?: PoolOptions) => onDemandPool({ name: "general", ...ON_AKS, weight: 10, ...more });
const overflow = (more?: PoolOptions) => onDemandPool({ name: "overflow", nodeClass: "away", ...more });
const BATCH_ONLY = { key: "team", value: "batch", effect: "NoSchedule" } as const;
const spot = () => spotPool({ name: "spot", ...ON_AKS, taints: [BATCH_ONLY] });
const billOf = (machines: AzureMachine[]) => sumOf(machines, priceOf);

const firstPods: Scene = {
  title: "Pending pods get AKS machines, chosen by price",
  async play(stage) {
    const { azure, info } = stage.sandbox;
    const home = info.scopes[0]!;
    azure.control({ kind: "quota", bucket: "cores", limit: HOME_QUOTA_CORES, subscriptionID: home.subscriptionID });
    stage.say("deploy 14 web pods that mostly need CPU (500m, 512Mi), then a NodePool and its AKSNodeClass");
    await stage.deploy("web", 14, { cpu: "500m", memory: "512Mi" });
    await waitFor("the pods are pending", async () => (await stage.pods("web")).length === 14);
    await stage.apply(aksClass(), general());
    const web = await stage.running("web", 14);
    stage.say("add 2 cache pods that mostly need memory (1 CPU, 12Gi)");
    await stage.deploy("cache", 2, { cpu: "1", memory: "12Gi" });
    const pods = [...web, ...(await stage.running("cache", 2))];

    const machines = azure.machines();
    const price = perHour(billOf(machines));
    const allUsed = machines.every(({ name }) => pods.some(({ spec }) => spec.nodeName === name));
    await stage.check(allUsed, `kube-scheduler put all 16 pods on the new nodes, none of them idle, for ${price}`);
  },
};

const neverJoins: Scene = {
  title: "A VM that never joins is timed out and replaced",
  async play(stage) {
    const { azure } = stage.sandbox;
    stage.say("allow 5s to register (15m by default), break the next VM, and ask for a pod of 6 CPUs");
    const annotations = { [ANNOTATION.registrationTtl]: "5s" };
    await stage.apply(general({ annotations }), overflow({ annotations }));
    azure.control({ kind: "neverJoin", count: 1 });
    await stage.deploy("report", 1, { cpu: "6" });
    const broken = await waitFor("a VM is made", () => azure.machines().find(({ joins }) => !joins));
    await waitFor("it is timed out", () => ["deleting", "deleted"].includes(broken.state));
    await stage.apply(general(), overflow());
    await stage.running("report", 1);

    await waitFor("the broken VM is deleted", () => broken.state === "deleted");
    await stage.check(broken.deletedBy === "app", "Joinery deleted the broken VM, and the pod runs on another");
  },
};

const leak: Scene = {
  title: "A leaked VM is collected, and a stranger's is not",
  async play(stage) {
    const { azure } = stage.sandbox;
    const { id, subscriptionID, resourceGroup } = azure.machines().findLast(({ kind }) => kind === "vm")!;
    const tags = { [TAG.claim]: "lost", [TAG.claimUid]: randomUUID() };
    stage.say("make two VMs an hour old: one with Joinery's tags and no claim, and one that is someone else's");
    const common = { size: "Standard_D2s_v5", ageMs: 3_600_000 };
    azure.control({ kind: "leakVm", name: "leaked", like: id, tags, ...common });
    azure.control({ kind: "leakVm", name: "stranger", subscriptionID, resourceGroup, ...common });
    const exists = (name: string) => azure.machines().some((machine) => machine.name === name);
    await waitFor("the leaked VM is deleted", () => !exists("leaked"));
    await stage.check(exists("stranger"), "the leaked VM is gone, and the stranger's was left alone");
    azure.control({ kind: "deleteMachine", machine: "stranger" });
  },
};

const spillOver: Scene = {
  title: "A burst outgrows one subscription's quota, and spills into another",
  async play(stage) {
    const { azure, info } = stage.sandbox;
    const [home, away] = [info.scopes[0]!, info.scopes[1]!];
    stage.say(
      `add a pool of plain VMs in a second subscription, and 12 pods of 3 CPUs; the first has ${HOME_QUOTA_CORES} cores of quota`,
    );
    await stage.apply(classIn("away", away), overflow());
    await stage.deploy("burst", 12, { cpu: "3" });
    await stage.running("burst", 12);

    const coresIn = (subscription: string) =>
      azure
        .machines()
        .reduce((sum, { subscriptionID, size }) => sum + (subscriptionID === subscription ? size.vcpus : 0), 0);
    const [here, there] = [coresIn(home.subscriptionID), coresIn(away.subscriptionID)];
    const refused = azure.calls().some(({ code }) => /OperationNotAllowed|Quota/.test(code ?? ""));
    await stage.check(
      there > 0 && !refused,
      `${here} cores in ${home.location} and ${there} in ${away.location}, and no launch was refused`,
    );
  },
};

const spotEviction: Scene = {
  title: "A spot VM is evicted, and its pods get a new one",
  async play(stage) {
    const { azure } = stage.sandbox;
    stage.say("add a tainted spot pool, and 3 pods that ask for it");
    await stage.apply(spot());
    await stage.deploy("batch", 3, { nodeSelector: { [LABEL.capacityType]: "spot" }, tolerations: [BATCH_ONLY] });
    await stage.running("batch", 3);

    stage.say("have Azure evict it, with no notice");
    const evicted = azure
      .machines()
      .filter((machine) => machine.spot)
      .map(({ name }) => name);
    azure.control({ kind: "evictSpot" });
    await stage.running("batch", 3);
    const left = async () => (await stage.list("Node")).some(({ metadata }) => evicted.includes(metadata.name));
    await waitFor("the evicted Node is gone", async () => !(await left()));
    await stage.check(
      azure.machines().some((machine) => machine.spot),
      "the pods run on a new spot VM, and the old Node is gone",
    );
  },
};

const scaleDown: Scene = {
  title: "Demand falls, and so does the bill",
  async play(stage) {
    const { azure } = stage.sandbox;
    const before = azure.machines();
    stage.say("end the burst and the report, scale web down to 2, and let the pools consolidate");
    const wanted = Object.entries({ burst: 0, report: 0, web: 2, cache: 2, batch: 3 });
    const allRun = () => Promise.all(wanted.map((each) => stage.running(...each)));
    await Promise.all(wanted.map((each) => stage.scale(...each)));
    await allRun();
    const disruption = { consolidateAfter: "0s", budgets: [{ nodes: "100%" }] };
    await stage.apply(general({ disruption }), overflow({ disruption }));

    await waitFor("the bill is down by four fifths", () => billOf(azure.machines()) < billOf(before) / 5);
    await waitFor("no VM is on its way in or out", () => azure.machines().every(({ state }) => state === "running"));
    await allRun();
    const [was, is] = [billOf(before), billOf(azure.machines())];
    const saved = dollars((was - is) * HOURS_PER_MONTH, 0);
    await stage.check(
      is < was,
      `${perHour(was)} became ${perHour(is)}, which saves ${saved} a month, and every pod runs`,
    );
  },
};

const removal: Scene = {
  title: "Everything is removed",
  async play(stage) {
    const { azure } = stage.sandbox;
    stage.say("delete the workloads, the pools and the classes");
    await stage.removeAll();
    await stage.check(azure.resources().length === 0, "no machine, VM, NIC or disk is left in any subscription");
  },
};

const explanation: Scene = {
  title: "A pod that cannot be placed is told why",
  async play(stage) {
    const { sandbox } = stage;
    stage.say("apply the first pool and the spot pool again, and a pod of 200 CPUs");
    await stage.apply(aksClass(), general(), spot());
    await waitFor("the pools are ready", async () =>
      (await stage.list("NodePool")).every((pool) => isTrue(pool, "Ready")),
    );
    await stage.apply(pendingPod("giant", { cpu: "200" }));
    await waitFor(
      "kube-scheduler has given up",
      async () => (await stage.pods("giant"))[0]?.status?.conditions?.length,
    );

    stage.say("joinery explain pod giant");
    const answer = await sandbox.joinery(["explain", "pod", "giant"]);
    stage.quote(answer);
    const isTold = answer.includes("200 CPU") && answer.includes("team=batch");
    await stage.check(
      isTold && sandbox.azure.resources().length === 0,
      "each pool gives its reason, and no VM was bought",
    );
  },
};

/** Each goes on from where the last one left the cluster. */
export const SCENES: Scene[] = [firstPods, spillOver, neverJoins, leak, spotEviction, scaleDown, removal, explanation];
