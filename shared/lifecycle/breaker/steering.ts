// A machine that fails can keep its pods waiting for half an hour. So the next differs from it in all that it cheaply
// can, which cures a bad size and a bad zone alike, and shows soonest when neither is the cause.
import { REGIONAL_ZONE } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { InstanceType, Offering } from "../../catalog/types.ts";
import { poolNameOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import type { Failure } from "../../model/ledger/breaker.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { MINUTE } from "../../util/time.ts";
import { failuresOf, wavesOf } from "./failures.ts";
import { traitsOf } from "./traits.ts";

/** Each failure adds to how long the pool steers, and to how much more it will pay. */
const STEER_MS = 30 * MINUTE;
const PREMIUM = { each: 1.25, most: 2.5 };

interface Candidate {
  instanceType: InstanceType;
  offering: Offering;
}

/** A shortage has its offerings marked unavailable, so it takes two to cast doubt on others. */
const weightOf = (failures: Failure[]): number =>
  Math.floor(sumOf(failures, ({ kind }) => (kind === "shortage" ? 0.5 : 1)));

const costOf = ({ instanceType, offering }: Candidate): number => offering.price + instanceType.nodeCost;

/** How many times the cheapest candidate's cost the next machine may have. */
function premiumFor(wasted: Failure[], weight: number): number {
  const waves = wavesOf(wasted);
  // The next size up costs double, and a size that has failed twice is worth leaving for it.
  if (waves > 1 && new Set(wasted.map(({ traits }) => traits.size)).size === 1) return PREMIUM.most;
  // After three rounds with several sizes, another is unlikely to be the cure, and a dearer one only wastes more.
  return Math.min(PREMIUM.each ** (waves < 3 ? weight : 1), PREMIUM.most);
}

/** Gives a function that picks, of candidates in order of preference, the one least like the pool's recent failures. */
export function steeringFor(facts: Facts, claim: NodeClaim) {
  const all = failuresOf(facts, poolNameOf(claim) ?? "").filter(({ kind }) => kind !== "abandoned");
  const recent = all.filter(({ atMs }) => facts.nowMs < atMs + STEER_MS * all.length);
  const weight = weightOf(recent);
  if (weight === 0) return undefined;

  const wasted = recent.filter(({ kind, poolWorks }) => kind === "waste" && !poolWorks);
  const premium = premiumFor(wasted, weight);
  // Spot is dear to leave, so it is left only after two rounds of spot machines have failed, and none has worked.
  const avoidsSpot = wavesOf(wasted) > 1 && wasted.every(({ suspects }) => suspects.spot);
  // One bad machine is no reason to leave a zone empty, once its replacement works.
  const hasServed = Object.values(facts.ledger.trials).some(
    ({ pool, served, launchedAtMs }) => pool === recent[0]!.pool && served && launchedAtMs >= recent[0]!.atMs,
  );
  const avoidsZones = recent.length > 1 || !(recent[0]!.poolWorks ?? hasServed);

  const suspicionOf = ({ instanceType, offering }: Candidate) => {
    const traits = traitsOf(instanceType, offering);
    // That spot is short says nothing of on-demand.
    const relevant = recent.filter((failure) => traits.spot ?? !(failure.kind === "shortage" && failure.traits.spot));
    const sharing = (trait: "size" | "series" | "zone") =>
      weightOf(relevant.filter(({ suspects }) => suspects[trait] && suspects[trait] === traits[trait]));
    // A zone costs nothing to change, so it only breaks ties.
    return (sharing("size") + sharing("series")) * (recent.length + 1) + (avoidsZones ? sharing("zone") : 0);
  };
  return <C extends Candidate>(allowed: C[]): C | undefined => {
    const onDemand = avoidsSpot ? allowed.filter(({ offering }) => offering.capacityType !== "spot") : [];
    const candidates = onDemand.length > 0 ? onDemand : allowed;
    const [first] = candidates;
    if (!first) return undefined;
    const mostCost = costOf(first) * premium;
    const kindOf = ({ offering }: Candidate) => `${offering.capacityType} ${offering.zone === REGIONAL_ZONE}`;
    const affordable = candidates.filter((each) => kindOf(each) === kindOf(first) && costOf(each) <= mostCost);
    const suspicions = affordable.map(suspicionOf);
    const least = Math.min(...suspicions);
    const best = affordable.filter((_, index) => suspicions[index] === least);
    const twins = best.filter(
      (each) => each.instanceType === best[0]!.instanceType && costOf(each) === costOf(best[0]!),
    );
    // The plan has balanced the zones. Those that must leave theirs are spread over the others.
    const drawn = twins[parseInt(digest(6, claim.metadata.name), 36) % twins.length];
    return twins.find(({ offering }) => offering.zone === first.offering.zone) ?? drawn;
  };
}
