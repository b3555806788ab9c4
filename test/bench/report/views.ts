// Each route, command and page.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { ROOT } from "../../../scripts/paths.js";
import { onPath } from "../../../scripts/setup.js";
import { cpuMs, show, sizeOf } from "./measure.ts";
import { answerOf } from "./served.ts";

export async function timeRoutes(world, paths) {
  for (const path of paths) {
    const times = [];
    let answer;
    for (let call = 0; call < 2; call++) {
      const beforeMs = cpuMs();
      answer = await answerOf(world, path);
      times.push(cpuMs() - beforeMs);
    }
    if (answer.status !== 200) throw new Error(`status${path} answered ${answer.status}: ${answer.text}`);
    show(`status${path}`.slice(0, 50), times[1], `${Math.round(times[0])} ms at first, ${sizeOf(answer.text.length)}`);
  }
}

const USAGE = "data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.cpuUsage())))";
const fileFor = (dir, words) => join(dir, words.replaceAll(/\W+/g, "-"));

/** The command's own CPU time, without the app's. */
export async function timeCommands({ url, caFile }, commands, saveIn) {
  const env = { JOINERY_APP_URL: url, JOINERY_KEY: "key", NODE_EXTRA_CA_CERTS: caFile };
  for (const command of commands) {
    const args = ["--import", USAGE, join(ROOT, "dist/cli/main.js"), ...command.split(" ")];
    const [stdout, stderr] = await new Promise((resolve) =>
      execFile(process.execPath, args, { env, maxBuffer: 2 ** 28 }, (_, ...output) => resolve(output)),
    );
    if (!stdout) throw new Error(`joinery ${command}: ${stderr}`);
    const { user, system } = JSON.parse(stderr.trim().split("\n").at(-1));
    show(`joinery ${command}`.slice(0, 50), (user + system) / 1000, `${stdout.split("\n").length - 1} lines`);
    if (saveIn) writeFileSync(`${fileFor(saveIn, command)}.txt`, stdout);
  }
}

/** The CPU time of the page's main thread, for each step. */
export async function timePage({ url }, steps, saveIn) {
  const executablePath = process.env.JOINERY_CHROMIUM ?? onPath("chromium")[0];
  if (!executablePath) return console.log("  The dashboard is left out, since there is no Chromium.");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  try {
    const page = await browser.newPage({ ignoreHTTPSErrors: true, viewport: { width: 1440, height: 1300 } });
    page.setDefaultTimeout(120_000);
    const session = await page.context().newCDPSession(page);
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const busyMs = async () => {
      await page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))");
      const { metrics } = await session.send("Performance.getMetrics");
      return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
    };
    await page.goto(`${url}/api/dashboard`);
    await page.getByLabel("Function key").fill("key");
    const open = async () => {
      await page.keyboard.press("Enter");
      await page.getByLabel("Filter nodes").waitFor();
    };
    for (const [what, step] of Object.entries({ opening: open, ...steps })) {
      const beforeMs = await busyMs();
      await step(page);
      show(`The dashboard: ${what}`, (await busyMs()) - beforeMs);
      if (saveIn) await page.screenshot({ path: `${fileFor(saveIn, what)}.png` });
    }
  } finally {
    await browser.close();
  }
}
