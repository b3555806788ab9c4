import { KINDS, type Kind, type Kinds } from "../api/kinds.ts";
import { KubeError, type Kube } from "../reconcile/ports.ts";
import { checkedChanges, podChanges } from "./changes.ts";
import { ApiStatusError, type KubeClient } from "./client.ts";
import { pathOf, normalized } from "./objects.ts";

// A bare 404 may come from a proxy or a missing CRD, and says nothing about the object.
const isMissing = (error: unknown, name: string) => error instanceof ApiStatusError && error.missing === name;

const isReplaced = (error: unknown) =>
  error instanceof KubeError && error.status === 409 && /UID in (the )?precondition/.test(error.message);

// The API server's own throttling is a 429 too. A pod under two budgets is a 500.
const isBlocked = (error: unknown) =>
  error instanceof KubeError && [429, 500].includes(error.status) && /disruption ?budget/i.test(error.message);

export function kubeOver(client: KubeClient): Kube {
  return {
    async list(kind, { namespace, ...selectors } = {}, each = (item) => item, betweenPages) {
      const items: Kinds[typeof kind][] = [];
      const onItem = (item: Kinds[typeof kind]) => items.push(each(normalized(kind, item)));
      const resourceVersion = await client.list(pathOf({ kind, namespace }), selectors, onItem, { betweenPages });
      return { items, resourceVersion };
    },

    async get(kind, name, namespace) {
      try {
        return normalized(kind, await client.request<Kinds[typeof kind]>("GET", pathOf({ kind, name, namespace })));
      } catch (error) {
        if (isMissing(error, name)) return undefined;
        throw error;
      }
    },

    async create(object) {
      const path = pathOf({ kind: object.kind, namespace: object.metadata.namespace });
      return normalized(object.kind, await client.request<typeof object>("POST", path, { body: object }));
    },

    async patch<T extends Kinds[Kind]>(...[ref, patch, subresource]: Parameters<Kube["patch"]>) {
      return normalized(ref.kind, await client.request<T>("PATCH", pathOf(ref, subresource), { body: patch }));
    },

    async delete(ref, gracePeriodSeconds) {
      const preconditions = { uid: ref.uid, resourceVersion: ref.resourceVersion };
      try {
        await client.request("DELETE", pathOf(ref), { body: { preconditions, gracePeriodSeconds } });
      } catch (error) {
        if (!isMissing(error, ref.name) && !isReplaced(error)) throw error;
      }
    },

    async evict({ name, namespace, uid }) {
      const body = {
        apiVersion: KINDS.PodDisruptionBudget.apiVersion,
        kind: "Eviction",
        metadata: { name, namespace },
        deleteOptions: { preconditions: { uid } },
      };
      try {
        await client.request("POST", pathOf({ kind: "Pod", name, namespace }, "eviction"), { body });
        return "evicted";
      } catch (error) {
        if (isMissing(error, name) || isReplaced(error)) return "gone";
        if (isBlocked(error)) return "blocked";
        throw error;
      }
    },

    podChanges: (since, until) => podChanges(client, since, until),
    changes: (kind, copy) => checkedChanges(client, kind, copy),
    cheapListSize: 100,
  };
}
