import type { Pod } from "../../api/core/kubernetes.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import type { Effect, KubeObject } from "../effects.ts";

/** Something that asks for room. See `room.ts`, which fills in the type of the facts that hold it. */
export interface RoomSource<Facts> {
  /** `KIND/NAME` or `KIND/NAMESPACE/NAME` of its owner, and its key in the ledger. */
  key: string;
  /** The object that asked for the room. */
  owner: KubeObject;
  pods: Pod[];
  /** Changes with the pods' shapes, but not with their number. */
  edition: string;
  /** Sources are served in rising order, and a later one never keeps room from an earlier one. */
  order: number;
  request?: {
    object: ProvisioningRequest;
    booking: string;
    /** It gets room for all its pods, or for none. */
    isAtomic: boolean;
    buys: boolean;
  };
  /** Its nodes are not disrupted by choice, and its room is neither moved nor given up for real pods. */
  holdsNodes?: boolean;
  /** The most, in dollars an hour, that the nodes which hold nothing but its room may cost. */
  mostForOwnNodes?(facts: Facts): number;
  /** The share of its room that may be missing before any is bought, so that it is not refilled by tiny nodes. */
  mayLack?: number;
  /** For `status`. */
  remark?: string;
  /** Why it has no pods. */
  problem?: string;
  /** Tells the owner how it stands, in every pass. See `standingOf`. */
  report(facts: Facts): Effect[];
}
