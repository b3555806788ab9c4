// Writes to Azurite through a proxy that drops a connection.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import tls from "node:tls";
import { startAzurite } from "../../sandbox/azurite.ts";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { createBlobs } from "../../shared/state/blobs.ts";
import { HOUR } from "../../shared/util/time.ts";

let dir, azurite, proxy, blobs;
const sockets = [];
/** What is lost next: "request" or "answer". */
let toLose;

function forward(what, from, to) {
  sockets.push(from);
  from.on("error", () => undefined).on("close", () => to.destroy());
  from.on("data", (bytes) => {
    if (toLose !== what) return void to.write(bytes);
    toLose = undefined;
    from.destroy();
  });
}

beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), "joinery-blobs-"));
  const certificates = await makeCertificates(dir);
  tls.setDefaultCACertificates([certificates.ca]);
  azurite = await startAzurite({ dir, certificates });
  const url = new URL(azurite.blobUrl);
  const { hostname, port } = url;
  proxy = createServer((client) => {
    const server = connect(Number(port), hostname);
    forward("request", client, server);
    forward("answer", server, client);
  });
  await once(proxy.listen(0, hostname), "listening");
  url.port = proxy.address().port;
  const getToken = async () => ({ token: azurite.token, expiresOnTimestamp: Date.now() + HOUR });
  blobs = createBlobs(url.href, { getToken });
}, 60_000);

afterAll(async () => {
  for (const socket of sockets) socket.destroy();
  proxy?.close();
  await azurite?.stop();
  rmSync(dir, { recursive: true, force: true });
});

test("a write that never arrived is sent again", async () => {
  const { etag } = await blobs.write("a", "first", "absent");
  toLose = "request";

  const written = await blobs.write("a", "second", etag);

  expect(toLose).toBeUndefined();
  expect(written.text).toBe("second");
  expect(await blobs.read("a")).toEqual(written);
});

test("a write whose answer was lost is not reported as beaten by a rival", async () => {
  const { etag } = await blobs.write("b", "first", "absent");
  toLose = "answer";

  await expect(blobs.write("b", "second", etag)).rejects.toThrow("Could not write blob b");

  expect((await blobs.read("b")).text).toBe("second");
});

test("a write gets through when every idle connection has just been closed", async () => {
  const [{ etag }] = await Promise.all([..."cdefgh"].map((path) => blobs.write(path, "first", "absent")));

  for (const socket of sockets) socket.destroy();

  expect((await blobs.write("c", "second", etag)).text).toBe("second");
});
