// VMs that come to be with no call to ARM.
import { type Call, found } from "./arm/call.ts";
import { groupId, parsePath } from "./arm/path.ts";
import { checkTags } from "./arm/tags.ts";
import { sizesIn } from "./compute/sizes.ts";
import { type VmBody, vmSchema } from "./compute/vm-body.ts";
import { createVm } from "./compute/vms.ts";
import { type Actor, type ControlOf, matches, type State } from "./state.ts";
import type { AzureMachine } from "./types.ts";

/** Makes a running VM as an outsider would, under the same checks as any other. */
export function leakVm(state: State, leak: ControlOf<"leakVm">, like: AzureMachine | undefined): void {
  const { name, subscriptionID = like?.subscriptionID, resourceGroup = like?.resourceGroup } = leak;
  const inSubscription = state.scopes.filter((scope) => matches(subscriptionID, scope.subscriptionID));
  const scope = inSubscription.find((scope) => matches(resourceGroup, scope.resourceGroup));
  if (!scope) throw new Error(`There is no scope ${subscriptionID ?? "*"}/${resourceGroup ?? "*"} to leak a VM in.`);
  const id = `${groupId(scope)}/providers/Microsoft.Compute/virtualMachines/${name}`;
  if (state.vms.has(id.toLowerCase())) throw new Error(`There is already a VM named ${name}.`);

  const tags = { ...like?.tags, ...leak.tags };
  checkTags(tags);
  const anySize = () =>
    [...sizesIn(state, scope.location).values()].find(({ shape, sku }) => shape.vcpus >= 2 && !sku.restrictions.length);
  const ipConfigurations = [{ name: "primary", properties: { subnet: { id: scope.vnetSubnetID } } }];
  const body = vmSchema.parse({
    location: scope.location,
    tags,
    properties: {
      hardwareProfile: { vmSize: leak.size ?? like?.size.name ?? anySize()?.shape.name },
      storageProfile: {
        imageReference: { id: scope.imageID },
        osDisk: { createOption: "FromImage", deleteOption: "Delete" },
      },
      osProfile: {
        computerName: name,
        adminUsername: "azureuser",
        adminPassword: "unused",
        customData: leak.customData && Buffer.from(leak.customData).toString("base64"),
      },
      networkProfile: {
        networkApiVersion: "2022-11-01",
        networkInterfaceConfigurations: [{ name, tags, properties: { deleteOption: "Delete", ipConfigurations } }],
      },
    },
  });
  createVm(putOf(state, id, "outside"), body, { bootMs: 0, joins: leak.customData !== undefined, ageMs: leak.ageMs });
}

/** A running VM like another, for setting up a large cluster. `rewrite` changes the names in its ID and body. */
export function copyVm(state: State, modelID: string, rewrite: (text: string) => string): void {
  const { machine, body } = found(state.vms, modelID);
  const copy = JSON.parse(rewrite(JSON.stringify(body))) as VmBody;
  const outcome = { bootMs: 0, joins: true, ageMs: state.agenda.nowMs - machine.createdAtMs };
  createVm(putOf(state, rewrite(machine.id), machine.createdBy), copy, outcome).machine.hasNodeAlready = true;
}

function putOf(state: State, id: string, actor: Actor): Call {
  const action = "Microsoft.Compute/virtualMachines/write";
  return { ...parsePath(id)!, state, id, actor, action, url: new URL(id, "https://arm.invalid"), headers: {} };
}
