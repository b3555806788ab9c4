import { chromium } from "playwright-core";
import { classIn, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { sharedSandbox, waitFor } from "../e2e/support.ts";
import { get } from "../scenario/operate/support.ts";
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
    timezoneId: "UTC",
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

  const asked = requests.filter((request) => request.url().includes("/status"));
  expect(new Set(asked.map((request) => `${request.method()} ${request.headers()["x-functions-key"]}`))).toEqual(
    new Set([`GET ${world.info.functionsKey}`]),
  );
});

test("a wrong key is said to be, a good one lasts through a reload, and Lock forgets it", async () => {
  await open("wrong");
  await sees("The app refused that key.");
  await open();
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
  async function openFleet(change = (body) => body) {
    let last = Promise.resolve();
    await page.route(/\/api\/status/, (route) => {
      // The world runs one call at a time.
      last = last.then(async () => {
        const { status, body } = await get(fleet, route.request().url().split("/api/status")[1]);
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
    await sees(/2 Mar, 09:0\d/, caption);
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
    await page.getByRole("button", { name: "Show all 1,000" }).click();
    await page.getByRole("button", { name: "Dearest" }).click();
    await sees("claim-999", tiles.first());
    expect(await tiles.count()).toBe(1000);
    await page.getByLabel("Filter nodes").fill("claim-73");
    await sees("claim-739", tiles.first());
    expect(await tiles.count()).toBe(11);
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
