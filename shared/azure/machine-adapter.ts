import type { Read } from "../api/read.ts";
import type { ListedPart, Machine, MachineSpec, PartToList, Tags, WriteResult } from "../model/machines/machines.ts";
import type { Outcome } from "./answers.ts";

/** An AKS cluster's region, which neither its pools nor its machines state. */
export type LocationOf = (aksID: string) => Promise<Exclude<Read<string>, { state: "absent" }>>;

/** How one kind of machine is made, read and deleted through ARM. */
export interface MachineAdapter<Spec extends MachineSpec = MachineSpec> {
  /** Create-only. */
  create(spec: Spec): Promise<Outcome>;
  /** Takes the spec's secrets out of Azure's answer to that call. */
  redact?(message: string, spec: Spec): string;
  read(id: string): Promise<Read<Machine>>;
  setTags(id: string, tags: Tags): Promise<WriteResult>;
  delete(id: string): Promise<Outcome>;
  /** For a kind that has an `aksCollection`. */
  list?(collectionId: string, part?: PartToList): Promise<Read<ListedPart>>;
}
