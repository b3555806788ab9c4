import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { app, type HttpResponseInit } from "@azure/functions";

const built = (name: string) => readFile(new URL(`dashboard/${name}`, import.meta.url), "utf8");
const hashOf = (text: string) => `'sha256-${hash("sha256", text, "base64")}'`;

async function assemble(): Promise<HttpResponseInit> {
  const [script, style] = await Promise.all([built("main.js"), built("main.css")]);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return {
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": policy.join("; "),
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
      "cache-control": "no-cache",
    },
    body: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Joinery</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<noscript>The dashboard needs JavaScript. <code>joinery status</code> shows the same in a terminal.</noscript>
<div id="page"></div>
<script type="module">${script}</script>
</html>`,
  };
}

let page: HttpResponseInit | undefined;

app.http("dashboard", {
  methods: ["GET"],
  route: "dashboard",
  // The page is the same for everyone, and holds no data. It asks for the key, and sends that to `status`.
  authLevel: "anonymous",
  handler: async () => (page ??= await assemble()),
});
