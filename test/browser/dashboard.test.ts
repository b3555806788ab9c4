import { chromium } from "playwright-core";
import {
  azureClass,
  buffer,
  classIn,
  deployment,
  onDemandPool,
  provisioningRequest,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { sharedSandbox, waitFor } from "../e2e/support.ts";
import { get } from "../scenario/operate/support.ts";
import { scene, serving, web } from "../scenario/support.ts";
import { busyFleet } from "./fleet.ts";

// The page always comes from the built app. Its answers do too in the first tests, and from a simulated fleet after.
const world = sharedSandbox();
let browser, page, requests, complaints;

beforeAll(async () => {
  const args = ["--disable-gpu", "--disable-quic"];
  browser = await chromium.launch({ executablePath: process.env.JOINERY_CHROMIUM, args });
});
afterAll(() => browser?.close());

beforeEach(async () => {
  page = await browser.newPage({
    ignoreHTTPSErrors: true,
    viewport: { width: 1440, height: 1000 },
    locale: "en-GB",
    timezoneId: "Asia/Tokyo",
  });
  page.setDefaultTimeout(15_000);
  [requests, complaints] = [[], []];
  page.on("request", (request) => requests.push(request));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && complaints.push(line.text()));
});

afterEach(async () => {
  await page.close();
  expect(complaints).toEqual([]);
  const addresses = requests.map((request) => request.url());
  expect(addresses.filter((url) => !url.startsWith(`${world.info.functionsUrl}/api/`))).toEqual([]);
  expect(addresses.filter((url) => url.includes(world.info.functionsKey))).toEqual([]);
});

async function open(key = world.info.functionsKey) {
  const response = await page.goto(`${world.info.functionsUrl}/api/dashboard`);
  await page.getByLabel("Function key").fill(key);
  await page.keyboard.press("Enter");
  return response;
}

const card = (name) => page.getByRole("region", { name, exact: true });
const sees = (words, within = page) => within.getByText(words).first().waitFor();
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
const overflows = () => page.evaluate("document.documentElement.scrollWidth > innerWidth");

test("it asks for the key, shows a real node and a pending pod, and explains them", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await Promise.all([world.deploy("web", 1), world.deploy("huge", 1, { cpu: "500" })]);
  await world.running("web", 1);
  await waitFor("the report has the pod", async () => {
    await world.control({ kind: "tick" });
    return JSON.parse(await world.joinery(["status", "-o", "json"])).clusters[0].totals.requested.pods === 1;
  });

  const response = await open();
  expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'sha256-[^' ]+';/);
  await sees("Needs 500 CPU", card("Pending pods"));
  const cpu = card("Node capacity").getByRole("meter", { name: /^CPU: 1 requested/ });
  const [whole, used] = [await cpu.boundingBox(), await cpu.locator("span").boundingBox()];
  expect((100 * used.width) / whole.width).toBeCloseTo(Number(await cpu.getAttribute("aria-valuenow")), 0);
  await sees("Launched Standard_", card("Journal"));

  await cpu.click();
  await sees("Runner-up: Standard_", page.getByRole("dialog"));
  await page.keyboard.press("Escape");
  await card("Pending pods").getByRole("button", { name: /huge/ }).click();
  await sees("general: Needs 500 CPU", page.getByRole("dialog"));

  const metrics = await page.request.get(`${world.info.functionsUrl}/api/status/metrics`, {
    headers: { "x-functions-key": world.info.functionsKey },
  });
  expect(metrics.headers()["content-type"]).toMatch(/^text\/plain; version=0.0.4/);
  expect(await metrics.text()).toMatch(/^karpenter_nodes_created_total\{.*\} 1$/m);

  const asked = requests.filter((request) => request.url().includes("/status"));
  expect(new Set(asked.map((request) => `${request.method()} ${request.headers()["x-functions-key"]}`))).toEqual(
    new Set([`GET ${world.info.functionsKey}`]),
  );
});

test("a wrong key is said to be, a good one lasts through a reload, and Lock forgets it", async () => {
  await open("wrong");
  await sees("The app refused that key.");
  await page.locator("#key:focus").waitFor();
  await page.keyboard.type(world.info.functionsKey);
  await page.keyboard.press("Enter");
  await sees("Last pass");
  await page.reload();
  await sees("There is no NodePool");
  await page.getByRole("button", { name: "Lock" }).click();
  await page.reload();
  await page.getByLabel("Function key").waitFor();
  expect(await page.evaluate("sessionStorage.length + localStorage.length + document.cookie")).toBe("0");
});

describe("with a simulated fleet", () => {
  let fleet;
  beforeAll(async () => void (fleet = await busyFleet()));

  /** `change` may alter each answer, or give another. */
  async function openFleet(change = (body) => body, from = fleet) {
    let last = Promise.resolve();
    await page.route(/\/api\/status/, (route) => {
      // The world runs one call at a time.
      last = last.then(async () => {
        const { status, body } = await get(from, route.request().url().split("/api/status")[1]);
        await route.fulfill({ status, json: change(body) });
      });
    });
    await open();
  }

  test("it lists the clusters, draws their history, and compares an observed one's cost", async () => {
    await openFleet();
    await card("Launches in flight").waitFor();
    const price = page.getByRole("img", { name: "Price per hour over time" });
    const caption = page.locator("figcaption").first();
    const now = await caption.textContent();
    if (process.env.JOINERY_SCREENSHOT) {
      await page.setViewportSize({ width: 1440, height: 1240 });
      await page.screenshot({ path: process.env.JOINERY_SCREENSHOT });
    }
    expect(now).toMatch((await card("Price per hour").locator("strong").textContent()).slice(0, 3));
    await price.hover({ position: { x: 40, y: 40 } });
    await sees(/2 Mar, 18:0\d/, caption);
    expect((await caption.textContent()).startsWith(now)).toBe(false);

    await page.getByRole("link", { name: /trial/ }).click();
    await sees(/Running 14 pods costs .* under Joinery: \d+% less/);
    await sees("Would remove", card("Journal"));
  });

  test("it fits a phone, and follows the dark theme", async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    await openFleet();
    await card("Journal").waitFor();
    expect(await overflows()).toBe(false);
    const brightness = async () =>
      Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    expect(await brightness()).toBeGreaterThan(200);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await brightness()).toBeLessThan(50);
  });

  test("spend is charted and regrouped, with what could be saved, on a desk and on a phone", async () => {
    await openFleet();
    await page.getByRole("link", { name: /^Spend/ }).click();
    await page.getByRole("button", { name: "1h" }).click();
    await page.getByRole("button", { name: "workload" }).click();
    await sees("default/checkout", card("By workload"));
    await sees(/\$[\d,]+ a month/, card("What could be saved"));
    const { body } = await get(fleet, "/spend?since=1h");
    await sees(`$${body.total.toFixed(2)}`, card("At list prices"));
    await page.getByRole("img", { name: "Dollars an hour over time" }).hover();
    await sees(/default\/checkout \$\d/, card("Spend over time"));

    await page.setViewportSize({ width: 360, height: 740 });
    await page.getByLabel("Cluster", { exact: true }).selectOption("staging");
    await page.getByRole("button", { name: "label" }).click();
    await sees("api", card("By label app"));
    expect(await overflows()).toBe(false);
    await page.getByLabel("Label key").fill("no such");
    await page.keyboard.press("Enter");
    await sees("must be namespace, workload, pool, cluster or label:KEY");
  });

  test("a thousand nodes can be listed, sorted and searched", async () => {
    await openFleet((body) => {
      const [cluster] = body.clusters;
      const row = (_, index) => ({
        ...cluster.nodes[0],
        name: `n-${index}`,
        claim: `claim-${index}`,
        pricePerHour: index,
      });
      cluster.nodes &&= Array.from({ length: 1000 }, row);
      return body;
    });
    const tiles = card("Node capacity").locator(".node");
    await page.getByRole("button", { name: "Show 200 more of 1,000" }).click();
    await page.getByRole("button", { name: "Dearest" }).click();
    await sees("claim-999", tiles.first());
    expect(await tiles.count()).toBe(220);
    await page.getByLabel("Filter nodes").fill("claim-73");
    await sees("claim-739", tiles.first());
    expect(await tiles.count()).toBe(11);
  });

  test("in a large fleet, clusters in trouble come first, and any can be found", async () => {
    await openFleet((body) => {
      const copy = (_, index) => ({
        ...body.clusters[0],
        name: `shop-${index}`,
        health: index === 70 ? "stale" : "ok",
      });
      if (body.clusters.length > 1) body.clusters.push(...Array.from({ length: 100 }, copy));
      return body;
    });
    const links = page.getByRole("navigation").getByRole("link");
    await sees("shop-70", links.nth(1));
    await page.getByLabel("Filter clusters").fill("shop-99");
    await sees("shop-99", links.nth(1));
    expect(await links.count()).toBe(2);
  });

  test("markup in any text stays text", async () => {
    const markup = `"><img src=x onerror=alert(1)></script>${"long".repeat(60)}`;
    const texts = ["claim", "pool", "size", "reason", "message", "stage", "summary", "purpose", "installation"];
    await openFleet((body) =>
      JSON.parse(JSON.stringify(body, (name, value) => (texts.includes(name) ? value + markup : value))),
    );
    await sees(markup, card("Journal"));
    await card("Pending pods")
      .getByRole("button", { name: /trainer/ })
      .click();
    await sees(markup, page.getByRole("dialog"));
    expect(await page.locator("img").count()).toBe(0);
    expect(await overflows()).toBe(false);
  });

  test("an app that hangs is said to, while the data's age grows in view, and its late answer still counts", async () => {
    await page.clock.install();
    await openFleet();
    await card("Journal").waitFor();
    const [age, heading] = [page.getByRole("timer"), page.locator(".heading")];
    await sees("ok", heading);

    const held = [];
    await page.route(/\/api\/status/, (route) => void held.push(route));
    await page.clock.runFor(50_000);
    await sees("The app is slow to answer.");
    await sees("no answer", heading);
    await sees(/Last pass ([5-9]\d|1\d\d)s ago/, heading);
    expect(await age.textContent()).toMatch(/^Data ([5-9]\d|1\d\d)s old$/);
    await card("Quota, in vCPUs").scrollIntoViewIfNeeded();
    expect((await age.boundingBox()).y).toBeGreaterThanOrEqual(0);

    // The next refresh begins before the first is answered.
    await page.clock.runFor(12_000);
    await waitFor("both refreshes have begun", () => held.length >= 4);
    for (const route of held.slice(0, 2)) await route.fallback();
    await sees("ok", heading);

    await page.route(/\/api\/status/, (route) => route.abort());
    await page.clock.fastForward(10 * MINUTE);
    await sees("The app did not answer.");
    await sees("no answer", heading);
    await sees(/^Data 1[01]m old$/);
  });

  test("an app that answers, but whose passes fail, shows its figures' age and not its last pass's", async () => {
    const failing = await serving(1);
    failing.host.failFor(30 * MINUTE, ({ name }) => name.startsWith("kube.list"));
    await failing.runFor(20 * MINUTE);
    await openFleet(undefined, failing);
    await sees(/Last pass \d+s ago/);
    await sees(/^Data 2[01]m old$/);
  });

  test("the journal is read back to its first entry, and searched", async () => {
    const grown = await serving(36);
    const { entries } = (await get(grown, "/journal?limit=1000")).body;
    expect(entries.length).toBeGreaterThan(100);
    await openFleet(undefined, grown);
    const journal = card("Journal");
    for (let shown = 0; shown < entries.length; shown += 50) {
      await press("Older", journal);
      await journal
        .locator("li")
        .nth(Math.min(shown + 50, entries.length) - 1)
        .waitFor();
    }
    await sees("The journal begins here.", journal);
    expect(await journal.locator("li").count()).toBe(entries.length);

    const { claim } = entries.at(-1);
    await page.getByLabel("Search the journal").fill(`${claim} launched`);
    await sees("No older entry matches.", journal);
    expect(await journal.locator("li").allTextContents()).toEqual([expect.stringContaining(claim)]);
  });

  test("a pending pod is found by name among many with its reason, and explained", async () => {
    const crowded = scene({ objects: [deployment("huge", 30, { cpu: "500" })] });
    await crowded.runFor(20 * MINUTE);
    const last = crowded.cluster
      .pods()
      .map(({ metadata }) => metadata.name)
      .sort()
      .at(-1);
    await openFleet(undefined, crowded);
    await sees(/has waited \d+m for a node/);
    await sees("and 27 more");
    await page.getByLabel("Find a pending pod").fill(last);
    await press(`default/${last}`);
    await sees("general: Needs 500 CPU", page.getByRole("dialog"));
  });

  test("a filter stays in view while the cluster has no nodes, and after", async () => {
    let hasNodes = true;
    await openFleet((body) =>
      hasNodes ? body : { ...body, clusters: body.clusters.map((each) => ({ ...each, nodes: [] })) },
    );
    await page.getByLabel("Filter nodes").fill("nothing");
    for (const words of ["This cluster has no nodes.", "No node matches."]) {
      hasNodes = !hasNodes;
      await press("Refresh");
      await sees(words);
      expect(await page.getByLabel("Filter nodes").inputValue()).toBe("nothing");
    }
  });

  test.each([
    ["a person", ({ cluster }) => cluster.delete(...cluster.claims()), "Someone deleted its NodeClaim."],
    ["Joinery", ({ cluster }) => cluster.scale("web", 0), /^Empty: /],
  ])("an open dialog follows a node that %s removes, and says why it went", async (_, remove, words) => {
    const small = await serving(1, { nodePools: [onDemandPool({ disruption: { consolidateAfter: "0s" } })] });
    await page.clock.install();
    await openFleet(undefined, small);
    await page.locator(".node").click();
    const dialog = page.getByRole("dialog");
    await sees("It is Ready, and takes pods.", dialog);
    remove(small);
    await small.runFor(10 * MINUTE);
    await page.clock.runFor(30_000);
    await sees(words, dialog.locator("section", { hasText: "Why it went" }));
  });

  test("a link to an unknown cluster shows no other", async () => {
    await openFleet();
    await card("Journal").waitFor();
    await page.goto(`${page.url()}#prod`);
    await sees("No cluster is named prod.");
    expect(await card("Journal").count()).toBe(0);
    expect(await page.locator('[aria-current="true"]').count()).toBe(0);
  });

  test("a phone shows GPUs, spare room, a pause, local times, and whole names", async () => {
    const name = "machine-learning-inference-west-europe";
    const gpus = scene({
      nodeClasses: [azureClass("default", { imageFamily: "Ubuntu" })],
      nodePools: [onDemandPool({ name, expireAfter: "48h" })],
      objects: [web(1, { gpus: 1 }), ...buffer("spare", 2), ...provisioningRequest("job", 2)],
    });
    await gpus.runFor(5 * MINUTE);
    await page.setViewportSize({ width: 360, height: 740 });
    await openFleet(undefined, gpus);
    await sees("1 of 1", card("GPUs requested"));
    await sees("1 of 1 GPU requested", card("Pools"));
    await sees("CapacityBuffer/default/spare", card("Spare room"));
    await sees("holds room", card("Node capacity"));
    await sees("ProvisioningRequest/default/job", card("Spare room"));
    await sees(/^2 Mar, 18:0\d \(\dm ago\)$/, card("Journal"));

    const isCut = (element) => element.scrollWidth > element.clientWidth;
    for (const text of await page.locator(".node strong, .node .quiet > *").all())
      expect(await text.evaluate(isCut)).toBe(false);
    const filter = page.getByLabel("Filter nodes");
    await filter.fill(await filter.getAttribute("placeholder"));
    expect(await filter.evaluate(isCut)).toBe(false);
    await filter.fill("");
    expect(await overflows()).toBe(false);

    await page.locator(".node", { has: page.getByRole("meter", { name: /^GPUs: 1 requested/ }) }).click();
    await sees(/It expires in 47h, at 4 Mar, 18:0\d\./, page.getByRole("dialog"));
    await press("Close");
    gpus.setPaused(true);
    await gpus.runFor(1);
    await press("Refresh");
    await sees("paused", page.locator(".heading"));
    expect(await page.locator("main").textContent()).not.toMatch(/\dT\d\d:/);
  });

  test("an outage keeps the last answer in view, and an empty fleet says what to do", async () => {
    const changes = {};
    await openFleet((body) => ({ ...body, ...changes }));
    await card("Journal").waitFor();
    await page.route(/\/api\/status/, (route) => route.abort(), { times: 2 });
    await page.getByRole("button", { name: "Refresh" }).click();
    await sees("The app did not answer. What follows is the last answer that came.");
    expect(await card("Journal").isVisible()).toBe(true);

    changes.clusters = [];
    await page.getByRole("button", { name: "Refresh" }).click();
    await sees("No cluster is registered yet.");
  });
});
