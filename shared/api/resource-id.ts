interface ResourceId {
  subscriptionID: string;
  resourceGroup?: string;
  /** Lower case, with any child types: `microsoft.network/virtualnetworks/subnets`. */
  type: string;
  name: string;
}

// An ID ends up in a URL, so nothing in it may move the path or start a query.
const isSegment = (text: string): boolean => /^[^?#%\\\s\p{Cc}]+$/u.test(text) && !/^\.+$/.test(text);

export function parseResourceId(text: string): ResourceId | undefined {
  const [lead, ...segments] = text.split("/");
  const lower = segments.map((segment) => segment.toLowerCase());
  const [subscriptionID, name] = [segments[1], segments.at(-1)];
  if (lead !== "" || lower[0] !== "subscriptions" || !subscriptionID || !name) return undefined;
  if (segments.length % 2 !== 0 || !segments.every(isSegment)) return undefined;

  const resourceGroup = lower[2] === "resourcegroups" ? segments[3] : undefined;
  const type = typeOf(lower.slice(resourceGroup ? 4 : 2), resourceGroup ? "resourcegroups" : "subscriptions");
  return type ? { subscriptionID, ...(resourceGroup && { resourceGroup }), type, name } : undefined;
}

function typeOf(path: string[], scope: string): string | undefined {
  if (path.length === 0) return `microsoft.resources/${scope}`;
  const [marker, provider, ...rest] = path;
  if (marker !== "providers" || rest.length === 0) return undefined;
  return [provider, ...rest.filter((_, index) => index % 2 === 0)].join("/");
}

/** Empty for anything but a resource in a resource group. */
export function resourceTypeOf(id: string): string {
  const parsed = parseResourceId(id);
  return parsed?.resourceGroup ? parsed.type : "";
}

/** What a subscription must have registered to hold VMs. */
export const VM_PROVIDERS = ["Microsoft.Compute", "Microsoft.Network"];

export const groupId = (scope: { subscriptionID: string; resourceGroup: string }): string =>
  `/subscriptions/${scope.subscriptionID}/resourceGroups/${scope.resourceGroup}`;

export const isInScaleSet = (vmId: string): boolean => /\/virtualMachineScaleSets\//i.test(vmId);

/** Azure changes the case of IDs from one API to the next. */
export const sameId = (a: string | undefined, b: string | undefined): boolean =>
  a !== undefined && (a === b || a.toLowerCase() === b?.toLowerCase());

export const nameIn = (id: string): string => id.slice(id.lastIndexOf("/") + 1);

/** Whether `id` is `parent` or lies under it. */
export function isWithin(id: string, parent: string): boolean {
  if (!parseResourceId(id) || !parseResourceId(parent)) return false;
  return `${id}/`.toLowerCase().startsWith(`${parent}/`.toLowerCase());
}

const SCHEME = "azure://";

/** The resource group is in lower case, as cloud-provider-azure writes it. */
export const providerIdOf = (vmId: string): string =>
  SCHEME + vmId.replace(/(?<=\/resourceGroups\/)[^/]+/i, (group) => group.toLowerCase());

export function machineIdOf(providerID: string | undefined): string | undefined {
  const id = providerID?.startsWith(SCHEME) ? providerID.slice(SCHEME.length) : undefined;
  return id && parseResourceId(id) ? id : undefined;
}

/** People and some of Azure's APIs write `West US 2`. */
export const regionName = (location: string): string => location.toLowerCase().replaceAll(" ", "");
