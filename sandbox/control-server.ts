import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Azure } from "./azure/model.ts";
import type { SandboxControl } from "./controls.ts";
import { LOOPBACK } from "./loopback.ts";

export interface ControlAddress {
  controlUrl: string;
  controlToken: string;
}

/** Lets other processes steer a sandbox: POST a control, or GET what is in Azure. */
export async function serveControls(
  azure: Azure,
  control: (control: SandboxControl) => Promise<void>,
): Promise<ControlAddress & { close: () => void }> {
  const controlToken = randomUUID();

  async function answer(request: IncomingMessage): Promise<[number, unknown]> {
    if (request.headers.authorization !== `Bearer ${controlToken}`) return [401, { error: "The token is wrong." }];
    if (request.method === "GET") {
      const machines = azure.machines().map(({ customData, ...machine }) => machine);
      return [200, { machines, resources: azure.resources() }];
    }
    await control((await json(request)) as SandboxControl);
    return [200, {}];
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error: Error): [number, unknown] => [400, { error: error.message }])
      .then(([status, body]) =>
        response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body)),
      );
  });
  await once(server.listen(0, LOOPBACK), "listening");
  const controlUrl = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`;
  return { controlUrl, controlToken, close: () => server.close().closeAllConnections() };
}
