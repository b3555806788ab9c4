import { spawnSync } from "node:child_process";
import { sourceWithout } from "./guards.ts";
import { MONTH_GUARDS } from "./month/guards.ts";

test("a few hours of the month, and the fleet's end, leave nothing behind", () => {
  const args = ["test/simulation/main.ts", "--month", "--hours", "3"];
  const { status, stdout } = spawnSync(process.execPath, args, { encoding: "utf8", timeout: 600_000 });
  expect(stdout.match(/^.* breaks ".*$/gm)).toBeNull();
  expect(status).toBe(0);
  for (const done of ["VMs made", "AKS machines made", "agent pools made", "4  clusters removed", "wouldLaunch"])
    expect(stdout).toContain(done);
}, 600_000);

test("each guard that the month is tried without is in the source", () => {
  for (const guard of MONTH_GUARDS) expect(() => sourceWithout(guard)).not.toThrow();
});
