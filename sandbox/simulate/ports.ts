// The ports that one invocation gets. Each call is handed to `Calls`, which may fail it, hold it or let it through.
import type { Kinds } from "../../shared/api/kinds.ts";
import { OPERATIONS, type ArmCall } from "../../shared/azure/arm.ts";
import { KubeError, type Blobs, type Cloud, type Kube, type Queue } from "../../shared/reconcile/ports.ts";
import type { Azure } from "../azure/model.ts";
import { StorageError, type Calls, type Failure, type Invocation } from "./calls.ts";
import { SECOND } from "./clock.ts";
import { modelCloud } from "./cloud.ts";
import type { SimulatedCluster } from "./cluster.ts";
import type { BlobStore, MessageQueue } from "./storage.ts";

interface CallContext {
  calls: Calls;
  invocation: Invocation;
}

const describe = ({ status }: Failure) => (status ? `the server answered ${status}` : "no answer came");

export function kubePort({ calls, invocation }: CallContext, cluster: SimulatedCluster): Kube {
  const fail = (failure: Failure): never => {
    throw new KubeError(failure.status ?? 0, `Kubernetes: ${describe(failure)}`);
  };
  const read = <T>(name: string, target: string, perform: () => T) =>
    calls.make({ name: `kube.${name}`, target, sideEffect: false, invocation, cluster: cluster.name }, perform, fail);
  const write = <T>(name: string, target: string, sent: unknown, perform: () => T) =>
    calls.make(
      { name: `kube.${name}`, target, sideEffect: true, invocation, cluster: cluster.name, sent },
      perform,
      fail,
    );
  const { api, budgets, deployments } = cluster;
  const get = <K extends keyof Kinds>(kind: K, name: string, namespace?: string) =>
    kind === "Deployment"
      ? (deployments.named(name, namespace) as Kinds[K] | undefined)
      : api.get(kind, name, namespace);

  return {
    async list(kind, filter, each) {
      const { items, resourceVersion } = await read(`list.${kind}`, filter?.fieldSelector ?? "", () => ({
        items: api.list(kind, filter),
        resourceVersion: String(api.version),
      }));
      return { items: each ? items.map((item) => each(item)) : items, resourceVersion };
    },
    get: (kind, name, namespace) => read(`get.${kind}`, name, () => get(kind, name, namespace)),
    create: (object) => {
      const { name, generateName = "" } = object.metadata;
      return write(`create.${object.kind}`, name || generateName, object, () => api.create(object));
    },
    patch: <T extends Kinds[keyof Kinds]>(...[ref, patch, subresource]: Parameters<Kube["patch"]>) => {
      const name = `patch.${ref.kind}${subresource ? ".status" : ""}`;
      return write(name, ref.name, patch, () => api.patch<T>(ref, patch, subresource));
    },
    delete: (ref, gracePeriodSeconds) =>
      write(`delete.${ref.kind}`, ref.name, { ...ref, gracePeriodSeconds }, () => api.delete(ref, gracePeriodSeconds)),
    evict: (ref) => write("evict.Pod", ref.name, ref, () => budgets.evict(ref)),
    podChanges: (since, until) => read("podChanges", since, () => api.podChanges(since, until)),
    changes: (kind, copy) => read(`watch.${kind}`, copy.resourceVersion, () => api.changes(kind, copy)),
    cheapListSize: api.cheapListSize,
  };
}

function failStorage(failure: Failure): never {
  throw new StorageError(`Storage: ${describe(failure)}`);
}

export function blobsPort({ calls, invocation }: CallContext, store: BlobStore): Blobs {
  const make = <T>(name: string, target: string, sideEffect: boolean, perform: () => T, sent?: string) =>
    calls.make({ name: `blob.${name}`, target, sideEffect, invocation, sent }, perform, failStorage);
  return {
    read: (path, known) => {
      const call = { name: "blob.read", target: path, sideEffect: false, invocation, known };
      return calls.make(call, () => store.read(path, known), failStorage);
    },
    list: (prefix) => make("list", prefix, false, () => store.list(prefix)),
    write: (path, text, expected) => make("write", path, true, () => store.write(path, text, expected), text),
    remove: (path) => make("remove", path, true, () => store.remove(path)),
    async lease(path, takeover) {
      // Nobody renews a lease until the reply has come, nor after trying to release it.
      const holder = { invocation, renewedUntilMs: Infinity };
      const letLapse = () => void (holder.renewedUntilMs = calls.clock.nowMs);
      const release = await make("lease", path, true, () => store.lease(path, holder, takeover)).catch(
        (error: unknown) => {
          letLapse();
          throw error;
        },
      );
      return release && { release: () => make("release", path, true, release).catch(letLapse) };
    },
  };
}

export const queuePort = ({ calls, invocation }: CallContext, queue: MessageQueue): Queue => ({
  send: (message, delayMs) =>
    calls.make(
      { name: "queue.send", target: message.cluster, sideEffect: true, invocation, sent: { message, delayMs } },
      () => queue.send(message, delayMs),
      failStorage,
    ),
});

const isWrite = ({ operation }: ArmCall) => ["writes", "deletes"].includes(OPERATIONS[operation].lane);

/** Each invocation starts with no memory of Azure's limits, as on a new instance. */
export function cloudPort({ calls, invocation }: CallContext, azure: Azure, blobs: Blobs, nowMs: () => number): Cloud {
  return modelCloud({
    azure,
    blobs,
    nowMs,
    intercept: (call, send) =>
      calls.make(
        { name: `azure.${call.operation}`, target: call.path, sideEffect: isWrite(call), invocation, sent: call },
        send,
        ({ status = 0, retryAfterMs }) => ({
          status,
          headers: retryAfterMs ? { "retry-after": String(Math.ceil(retryAfterMs / SECOND)) } : {},
          body: undefined,
        }),
      ),
  });
}
