import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";

/** The annotation that protects a Node. There only `true` counts, and no duration. */
export const protectionOf = (node: Node | undefined): string | undefined =>
  [ANNOTATION.doNotDisrupt, ANNOTATION.scaleDownDisabled].find((key) => node?.metadata.annotations?.[key] === "true");
