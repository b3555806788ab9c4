import { jest } from "@jest/globals";
import { BlobStore } from "../../../sandbox/simulate/storage.ts";
import { addCluster, readCluster } from "../../../shared/reconcile/store/registry.ts";
import fixture from "../../fixtures/blobs/cluster.json" with { type: "json" };

const blobs = new BlobStore({ nowMs: 0 }).asOperator();
jest.unstable_mockModule("../../../cli/connect.ts", () => ({
  connect: () => Promise.resolve({ blobs }),
  withConnectOptions: (command) => command,
  azurePorts: undefined,
}));
const { clusterCommand } = await import("../../../cli/cluster/command.ts");

test("an update cannot point an entry at a cluster that another entry has", async () => {
  jest.spyOn(console, "log").mockImplementation(() => undefined);
  for (const name of ["prod", "staging"]) await addCluster(blobs, { ...fixture.content.value, name, uid: name });
  const setUid = (uid) => clusterCommand().parseAsync(["update", "prod", "--uid", uid], { from: "user" });

  await expect(setUid("staging")).rejects.toThrow("registered already, as staging");
  expect((await readCluster(blobs, "prod")).uid).toBe("prod");
  await setUid("rebuilt");
  expect((await readCluster(blobs, "prod")).uid).toBe("rebuilt");
});
