// How long pods waited for their VMs' PUTs in a large cluster, beside the targets.
import { SECOND } from "../../../shared/util/time.ts";
import { median, result, seconds } from "../sandbox.ts";

function show(what, waits, target, isMet) {
  const figure = `median ${seconds(median(waits))}, worst ${seconds(Math.max(...waits))}, of ${waits.length} pods`;
  result(`Pod to PUT, ${what}`, figure, target, isMet);
}

export const showWarm = (waits) => show("warm", waits, "median 1 s", median(waits) <= SECOND);
export const showCold = (waits) => show("new instance", waits, "8 s", Math.max(...waits) <= 8 * SECOND);
export const showWorst = (what, waits) => show(what, waits, "5 s", Math.max(...waits) <= 5 * SECOND);
