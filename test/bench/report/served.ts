// A simulated world behind HTTPS, for the built command and for a browser.
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { makeCertificates } from "../../../sandbox/certificates.ts";
import { ensureBuilt } from "../../../scripts/bundles.ts";
import { ROOT } from "../../../scripts/paths.js";
import { handlerFor } from "../../scenario/operate/support.ts";
import { onInstance } from "./measure.ts";

/** `path` follows `status`. Each call has its own handler, so that none is rationed. */
export async function answerOf(world, path) {
  const request = { url: `https://app.invalid/api/status${path}`, params: { view: /^\/(\w+)/.exec(path)?.[1] } };
  const { status = 200, body, jsonBody } = await onInstance(world, (ports) => handlerFor(world)(request, ports));
  world.forgetHistory();
  return { status, text: body ?? JSON.stringify(jsonBody) };
}

export async function serving(world, work) {
  await ensureBuilt("cli", "dashboard");
  const dir = mkdtempSync(join(tmpdir(), "joinery-report-"));
  const { cert, key, caFile } = await makeCertificates(dir);
  const [script, style] = ["js", "css"].map((type) => readFileSync(join(ROOT, `dist/app/dashboard/main.${type}`)));
  const page = `<!doctype html><meta charset="utf-8"><style>${style}</style><div id="page"></div><script type="module">${script}</script>`;
  // The world runs one call at a time.
  let last = Promise.resolve();
  const server = createServer({ cert, key }, ({ url }, response) => {
    if (!url.startsWith("/api/status")) return void response.setHeader("content-type", "text/html").end(page);
    last = last.then(async () => {
      const { status, text } = await answerOf(world, url.slice("/api/status".length));
      response.writeHead(status).end(text);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await work({ url: `https://127.0.0.1:${server.address().port}`, caFile });
  } finally {
    server.close().closeAllConnections();
    rmSync(dir, { recursive: true });
  }
}
