// What every kind of machine must do, both in the model and through its adapter. A new kind adds a row to ROWS.
import { APP_ROLE } from "../../sandbox/app-role.ts";
import { clusterSchema } from "../../shared/api/cluster.ts";
import { LABEL } from "../../shared/api/names.ts";
import { aksNodeClassSchema, azureNodeClassSchema } from "../../shared/api/resources/node-class.ts";
import { nameIn } from "../../shared/api/resource-id.ts";
import { machineEventsFrom } from "../../shared/azure/events.ts";
import { AGENT_POOL } from "../../shared/model/kinds/agent-pool.ts";
import { AKS_MACHINE } from "../../shared/model/kinds/aks-machine.ts";
import {
  kindOf,
  launchTemplateOf,
  MACHINE_KINDS,
  machineBehind,
  machineWithProviderID,
  mayReach,
} from "../../shared/model/kinds/kinds.ts";
import { VM } from "../../shared/model/kinds/vm.ts";
import { machineTags } from "../../shared/model/machines/ownership.ts";
import { listOwned } from "../../shared/reconcile/read/listings.ts";
import { AKS, AWAY, HOME, sizeNamed } from "../unit/azure/fixtures.ts";
import { ACCEPTED, MINUTE, ROUTES, world } from "./azure-world.ts";

const classOf = (schema, spec) => {
  const { apiVersion, kind } = schema.shape;
  return schema.parse({ apiVersion: apiVersion.value, kind: kind.value, metadata: { name: "default" }, spec });
};

/** `entry` is what the kind needs in the registry, and `nodeLabels` what the platform puts on its Node. */
const ROWS = [
  {
    kind: VM,
    nodeClass: classOf(azureNodeClassSchema, { imageID: HOME.imageID }),
    entry: { allowedIDs: [HOME.imageID] },
  },
  {
    kind: AGENT_POOL,
    nodeClass: classOf(aksNodeClassSchema, {}),
    entry: { aksID: AKS },
    nodeLabels: (id) => ({ [LABEL.agentPool]: nameIn(id) }),
  },
  { kind: AKS_MACHINE, nodeClass: classOf(aksNodeClassSchema, {}), entry: { aksID: AKS, aksNodes: "machines" } },
];

const clusterIn = (scope, entry) =>
  clusterSchema.parse({
    name: "shop",
    uid: "cluster-uid",
    server: "https://shop.invalid",
    ca: "ca",
    access: { kind: "entra" },
    defaults: scope,
    scopes: [scope],
    ...entry,
  });

const claimWith = (uid) => ({ metadata: { name: "general-abcde", uid }, spec: {} });

test("every kind has a row", () => {
  expect(ROWS.map(({ kind }) => kind)).toEqual(MACHINE_KINDS);
});

describe.each(ROWS)("$kind.noun", ({ kind, nodeClass, entry, nodeLabels }) => {
  const cluster = clusterIn(HOME, entry);
  const facts = { installation: "test", cluster, ledger: { removals: {} } };
  const claim = claimWith("claim-uid");
  const template = launchTemplateOf(nodeClass, cluster);
  const id = template.machineId(facts, claim, 1);
  const tags = machineTags(facts, claim, 1);
  const place = { location: HOME.location, zone: `${HOME.location}-1` };
  const specOf = (capacityType = "on-demand") =>
    template.spec({
      claim,
      attempt: { machineId: id, ...place, capacityType },
      size: sizeNamed("Standard_D2s_v5"),
      labels: {},
      kubelet: {},
      tags,
    });

  test("is what its class makes, and what its ID says in any letter case", () => {
    expect([...template.forbidden(), ...template.problems()]).toEqual([]);
    for (const found of [template.kind, kindOf(id), kindOf(id.toUpperCase())]) expect(found).toBe(kind);
    expect(kindOf(`${id}/extensions/a`)).toBeUndefined();
  });

  test("has a name of its own for each installation, cluster, claim and attempt", () => {
    const names = [
      kind.nameFor(facts, claim, 1),
      kind.nameFor(facts, claim, 2),
      kind.nameFor(facts, claimWith("another"), 1),
      kind.nameFor({ ...facts, installation: "another" }, claim, 1),
      kind.nameFor({ ...facts, cluster: { name: "another" } }, claim, 1),
    ];
    expect(names[0]).toBe(nameIn(id));
    expect(new Set(names).size).toBe(names.length);
  });

  test("is known by that name, and a stranger's is not", () => {
    expect([nameIn(id), "database"].map((name) => kind.isOurName(name, "test", "shop"))).toEqual([true, false]);
    expect(kind.clustersNamedBy(nameIn(id))).not.toBe("none");
    expect(kind.wasMadeFor(claim, { id: `${id}x`, tags: {} })).toBe(false);
  });

  test("is out of another cluster's reach, with a cure", () => {
    const other = clusterIn(AWAY);
    expect([mayReach(cluster, id), mayReach(other, id)]).toEqual([true, false]);
    expect(kind.outOfReach(other, id)).toContain("joinery cluster update shop");
  });

  test("needs permissions only while in use, and none that the deployed roles lack", () => {
    const actions = kind.permissions(cluster, [kind], []).flatMap((need) => need.actions);
    expect(actions.map((action) => action.toLowerCase())).toContain(`${kind.resourceType}/write`);
    expect(APP_ROLE).toEqual(expect.arrayContaining(actions));
    expect(
      kind.permissions(
        cluster,
        MACHINE_KINDS.filter((each) => each !== kind),
        [],
      ),
    ).toEqual([]);
  });

  describe.each(ROUTES)("%s", (route) => {
    /** The first AKS machine waits while its pool is made. */
    async function ready() {
      const scene = await world(route);
      if (kind === AKS_MACHINE) expect((await scene.cloud.create(specOf())).state).toBe("throttled");
      scene.pass(MINUTE);
      return scene;
    }

    async function launched(capacityType?) {
      const scene = await ready();
      expect(await scene.cloud.create(specOf(capacityType))).toEqual(ACCEPTED);
      expect((await scene.cloud.machine(id)).value.state).toBe("creating");
      scene.pass(10 * MINUTE);
      return { ...scene, machine: (await scene.cloud.machine(id)).value };
    }

    test.each(["on-demand", "spot"])("reads back as it was ordered, as %s", async (capacityType) => {
      const { machine } = await launched(capacityType);
      expect(machine).toMatchObject({ id, state: "running", size: "Standard_D2s_v5", ...place, capacityType, tags });
    });

    test("is found from its provider ID, its Node and a listing", async () => {
      const { cloud, machine } = await launched();
      const { providerID } = machine;
      expect([undefined, providerID]).toContain(kind.providerID(id));
      const node = { metadata: { labels: nodeLabels?.(id) }, spec: { providerID } };
      const named = machineWithProviderID(providerID, cluster);
      const { listed } = await listOwned({ cloud, installation: "test" }, cluster);
      const ids = [
        named.id,
        machineBehind(node, cluster),
        ...listed.flatMap((row) => (row.kind === "machine" ? row.id : [])),
      ];
      expect(named.kind).toBe(kind);
      expect(ids.map((each) => each.toLowerCase())).toEqual(Array(3).fill(id.toLowerCase()));
    });

    test("is not changed by a second create", async () => {
      const { cloud } = await launched();
      expect(await cloud.create({ ...specOf(), tags: { other: "tags" } })).toEqual({ state: "exists" });
      expect((await cloud.machine(id)).value.tags).toEqual(tags);
    });

    test("shows a late failure with Azure's code", async () => {
      const { cloud, azure, pass } = await ready();
      azure.control({ kind: "failCreate", code: "ZonalAllocationFailed", message: "No room." });
      expect(await cloud.create(specOf())).toEqual(ACCEPTED);
      pass(10 * MINUTE);
      expect((await cloud.machine(id)).value).toMatchObject({
        state: "failed",
        failure: { code: "ZonalAllocationFailed", message: expect.stringContaining("No room.") },
      });
    });

    test("has its tags replaced", async () => {
      const { cloud, pass } = await launched();
      expect(await cloud.setTags(id, { team: "b" })).toEqual(ACCEPTED);
      pass(10 * MINUTE);
      expect((await cloud.machine(id)).value.tags).toEqual({ team: "b" });
    });

    test("goes with all its parts, and neither a second delete nor new tags bring it back", async () => {
      const { cloud, azure, pass } = await launched();
      expect(await cloud.delete(id)).toEqual(ACCEPTED);
      expect((await cloud.machine(id)).value.state).toBe("deleting");
      pass(10 * MINUTE);
      expect(await cloud.delete(id)).toEqual(ACCEPTED);
      expect((await cloud.setTags(id, { team: "c" })).state).toBe("refused");
      expect(await cloud.machine(id)).toEqual({ state: "absent" });
      expect(azure.resources()).toEqual([]);
    });
  });

  test("is heard of through Event Grid", () => {
    const event = { eventType: "Microsoft.Resources.ResourceDeleteSuccess", subject: id };
    expect(machineEventsFrom(event)).toEqual([{ machineId: id, change: "deleted" }]);
  });
});
