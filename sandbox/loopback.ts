import { randomInt } from "node:crypto";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

const handedOut = new Set<number>();

/** Below the range that the kernel gives to outgoing connections, so it is still free after a restart. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(15_000, 32_000);
    const isFree = await new Promise<boolean>((resolve) => {
      const server = createServer().on("error", () => resolve(false));
      server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
    });
    if (!isFree || handedOut.has(port)) continue;
    handedOut.add(port);
    return port;
  }
  throw new Error(`No port is free on ${LOOPBACK}.`);
}
