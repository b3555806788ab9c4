// Two clusters that stay, and a third place that one guest after another takes.
import { APP_ROLES } from "../../../sandbox/app-role.ts";
import { aksClusterIn } from "../../../sandbox/azure/layout.ts";
import { removeCluster } from "../../../shared/reconcile/operator/remove-cluster.ts";
import { registryPath } from "../../../shared/reconcile/store/registry.ts";
import { HOME, scopeOf, type Stage } from "../stage.ts";
import { liveAnHour, moveIn, moveOut } from "./churn.ts";

const STAYING = 2;
/** Of the time until the next one comes. */
const GUEST_SHARE = 0.6;

export interface Member {
  /** The world's stage, with this member as its cluster, so that the seeds' users can act on it. */
  stage: Stage;
  isObserved: boolean;
  hours: number;
  isLeaving?: boolean;
}

export class Fleet {
  /** Those in the registry. */
  members: Member[] = [];
  /** By name. */
  readonly removedAtMs = new Map<string, number>();
  private readonly stage: Stage;
  private readonly guestEveryHours: number;
  private guests = 0;

  /** The stage's own cluster runs plain VMs. */
  constructor(stage: Stage, guestEveryHours: number) {
    this.stage = stage;
    this.guestEveryHours = guestEveryHours;
    this.admit(stage.cluster);
    this.addAks("machines", "machines");
  }

  /** Those whose nodes Joinery makes. */
  managed(): Member[] {
    return this.members.filter(({ isObserved }) => !isObserved);
  }

  liveAnHour(hour: number): void {
    if (hour % this.guestEveryHours === 0) this.addGuest();
    for (const [at, member] of this.members.entries()) {
      if (member.isLeaving) this.remove(member);
      else if (at >= STAYING && member.hours >= this.guestEveryHours * GUEST_SHARE) this.giveNotice(member);
      else this.live(member);
    }
  }

  giveNotice(member: Member): void {
    member.isLeaving = true;
    moveOut(member.stage);
    if (member.isObserved) this.setOwnNodes(member, 0);
  }

  /** `cluster remove` refuses while machines are left, so it is tried each hour. An observed entry is deleted by hand. */
  remove(member: Member): void {
    const { world, cluster } = member.stage;
    const noticeRemoval = () => {
      if (world.blobs.read(registryPath(cluster.name))) return;
      this.members = this.members.filter((each) => each !== member);
      this.removedAtMs.set(cluster.name, world.nowMs);
      this.stage.count("total: clusters removed");
      cluster.aksID = undefined;
    };
    if (!member.isObserved)
      return world.host.deliverRequest((ports) => removeCluster(ports, cluster.name), noticeRemoval);
    world.blobs.remove(registryPath(cluster.name));
    noticeRemoval();
  }

  private live(member: Member): void {
    if (member.isObserved) this.setOwnNodes(member, member.hours % 24 < 12 ? 3 : 2);
    liveAnHour(member.stage, member.hours++);
  }

  private setOwnNodes({ stage: { world, cluster } }: Member, count: number): void {
    world.azure.control({ kind: "userPool", name: cluster.name.replace("-", ""), count, size: "Standard_D4as_v5" });
  }

  private addGuest(): void {
    const { world } = this.stage;
    const name = `guest-${++this.guests}`;
    if (this.guests % 2 === 1) return this.addAks(name, "agent-pools");
    // Only the first AKS cluster can have pools of its own.
    const settings = { mode: "observe", aksID: world.azure.aks[0].id } as const;
    this.admit(world.addCluster({ name, nodeClasses: [], settings }), true);
  }

  private addAks(name: string, aksNodes: "machines" | "agent-pools"): void {
    const { world } = this.stage;
    const aks = aksClusterIn(HOME, name);
    const nodeGroup = { ...scopeOf(HOME), resourceGroup: aks.nodeResourceGroup.toLowerCase() };
    world.azure.aks.push(aks);
    world.azure.control({ kind: "role", actions: [...APP_ROLES.group], ...nodeGroup });
    const settings = { aksID: aks.id, aksNodes, scopes: [scopeOf(HOME), nodeGroup] };
    this.admit(world.addCluster({ name, nodeClasses: [], settings }));
  }

  private admit(cluster: Stage["cluster"], isObserved = false): void {
    const stage = Object.create(this.stage, { cluster: { value: cluster } });
    moveIn(stage);
    this.members.push({ stage, isObserved, hours: 0 });
  }
}
