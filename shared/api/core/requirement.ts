export const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"] as const;
export type Operator = (typeof OPERATORS)[number];

/** A rule about one of a node's labels. Pods use the same shape, without `Gte`, `Lte` and `minValues`. */
export interface Requirement {
  key: string;
  operator: Operator;
  values?: string[];
  /** How many different values the launch must be free to choose from. */
  minValues?: number;
}
