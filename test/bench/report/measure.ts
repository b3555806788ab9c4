export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export const show = (what, ms, more = "") =>
  console.log(`  ${what.padEnd(52)}${String(Math.round(ms)).padStart(7)} ms  ${more}`.trimEnd());

export const sizeOf = (length) => `${Math.ceil(length / 1024).toLocaleString("en")} KiB`;

/** Runs on the instance that answers the relay, with its memory. */
export async function onInstance(world, work) {
  let result, invocation;
  world.host.deliverRequest(
    async (ports) => (result = await work(ports)),
    (ended) => (invocation = ended),
  );
  await world.runUntil(() => invocation);
  if (invocation.error) throw invocation.error;
  return result;
}
