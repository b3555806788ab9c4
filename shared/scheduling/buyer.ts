// Buys for one pod at a time, within the limits: the first node that can take the pod grows, or else one is added.
import type { Pod } from "../api/core/kubernetes.ts";
import { holds, plus, type Need } from "./supply/need.ts";
import { NewNode } from "./supply/new-node.ts";
import type { Offer } from "./supply/offers.ts";
import type { Choice, Supply } from "./supply/supply.ts";
import type { DomainOption } from "./topology/domain-options.ts";
import { meetsHostRules } from "./topology/host-rules.ts";
import { unmetHostAffinity } from "./topology/topology.ts";

/** Adding a pod to a node is worth a larger size, unless that costs this many times the two apart. */
const MAX_GROWTH = 2;

export function buyerFor(supply: () => Supply) {
  const bought: NewNode[] = [];
  /** Where each option's last pod went, and what a node of its own would have been. */
  const lastPlaces = new Map<DomainOption, { index: number; alone: Offer | undefined }>();
  /** For a node that has once failed to grow: the most that it could still take, in each size left to it. */
  const spareRooms = new Map<NewNode, Need[]>();

  function buyNow(pod: Pod, option: DomainOption): boolean {
    const { constraints, variants, need } = option;
    const { limits } = supply();
    const alone = unmetHostAffinity(constraints) ? undefined : supply().best(variants, need);
    const last = lastPlaces.get(option);
    // A node that refused the last pod refuses this one, unless a node of its own has changed in price, or a pod that
    // it must share a node with may have arrived.
    let index = last && last.alone === alone?.offer && constraints.hostAffinities.length === 0 ? last.index : 0;
    let grown: Choice | undefined;
    while (index < bought.length && !(grown = grownFor(option, bought[index]!, alone))) index++;
    lastPlaces.set(option, { index, alone: alone?.offer });

    if (!grown) {
      if (!alone) return false;
      limits.take(alone.offer);
      bought.push(new NewNode(alone, option, supply()));
    }
    const node = bought[index]!;
    if (grown && grown !== node.choice) {
      limits.giveBack(node.choice.offer);
      limits.take(grown.offer);
      node.choice = grown;
    }
    node.add(option, [pod]);
    const spare = spareRooms.get(node);
    if (spare) spareRooms.set(node, less(spare, need));
    return true;
  }

  function grownFor(option: DomainOption, node: NewNode, alone: Choice | undefined): Choice | undefined {
    if (spareRooms.get(node)?.some((room) => holds(room, option.need)) === false) return undefined;
    if (!meetsHostRules(option, node) || unmetHostAffinity(option.constraints, node.counts)) return undefined;
    const grown = node.hasRoomFor(option) ? node.choice : larger(node, option);
    return grown && alone && grown.offer.cost > MAX_GROWTH * (node.choice.offer.cost + alone.offer.cost)
      ? undefined
      : grown;
  }

  /** What the node would have to be to take one more pod, without leaving its pool. */
  function larger(node: NewNode, option: DomainOption): Choice | undefined {
    const { variant, offer } = node.choice;
    const { variants, limits } = supply();
    const own = node.variants.list.filter(
      ({ template, rank }) => template.pool === variant.template.pool && rank === variant.rank,
    );
    const shared = own.filter((each) => option.variants.members.has(each));
    if (!node.mayGrow || shared.length === 0) return undefined;
    return limits.without(offer, () => {
      const grown = supply().best(variants.setOf(shared), plus(node.need, option.need));
      if (!grown)
        spareRooms.set(node, less([supply().room(variant, offer), ...supply().affordableRooms(own)], node.need));
      return grown;
    });
  }

  return { bought, buyNow };
}

const less = (rooms: Need[], need: Need): Need[] => rooms.map((room) => plus(room, need, -1));
