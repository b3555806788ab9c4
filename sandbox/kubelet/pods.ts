import { hash } from "node:crypto";
import type { Container, ContainerStatus, Pod } from "../../shared/api/core/kubernetes.ts";
import { ignoring, type Client, STRATEGIC } from "../http.ts";
import { isReady } from "../simulate/kube/conditions.ts";
import { keepTrying } from "../wait.ts";

/** On a pod: the seconds that it takes to stop when asked to. Its grace period cuts that short. */
const STOP_SECONDS = "sandbox.joinery.dev/stop-seconds";
/** On a pod: it succeeds after this many seconds. Without this, it runs until it is stopped. */
const RUN_SECONDS = "sandbox.joinery.dev/run-seconds";
/** On a pod: it is Running at once, and Ready after this many seconds. */
const READY_SECONDS = "sandbox.joinery.dev/ready-seconds";

const READINESS = ["PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"];

type WithHook = Container & { lifecycle?: { preStop?: { sleep?: { seconds: number } } } };

/** What a container is doing, or the code that it exited with. */
type State = "starting" | "ready" | number;
const EXIT = { completed: 0, killed: 137, terminated: 143 };

/** A timer cannot hold more than about 24 days. */
const annotatedMs = ({ metadata }: Pod, name: string) =>
  Math.min(Math.max(Number(metadata.annotations?.[name]) || 0, 0) * 1000, 2 ** 31 - 1);

function stopOf(pod: Pod): { waitMs: number; exitCode: number } {
  const hooks = pod.spec.containers.map((container: WithHook) => container.lifecycle?.preStop?.sleep?.seconds ?? 0);
  const neededMs = Math.max(...hooks) * 1000 + annotatedMs(pod, STOP_SECONDS);
  const graceMs = (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  return { waitMs: Math.min(neededMs, graceMs), exitCode: neededMs > graceMs ? EXIT.killed : EXIT.terminated };
}

/** A Service lists only pods that have an address. Nothing answers at it. */
const addressOf = ({ metadata }: Pod) =>
  `10.${hash("sha1", metadata.uid ?? "", "buffer")
    .subarray(0, 3)
    .join(".")}`;

function statusOf(pod: Pod, state: State): Pod["status"] {
  const now = new Date().toISOString();
  const startTime = pod.status?.startTime ?? now;
  const statusFor = ({ name, image }: Container, its: State): ContainerStatus => ({
    name,
    image,
    imageID: "",
    restartCount: 0,
    ready: its === "ready",
    started: typeof its !== "number",
    state:
      typeof its === "number"
        ? { terminated: { exitCode: its, reason: its === EXIT.completed ? "Completed" : "Error", finishedAt: now } }
        : { running: { startedAt: startTime } },
  });
  const runs = typeof state !== "number";
  const holds = (type: string) =>
    state === "ready" || type === "Initialized" || (runs && type === "PodReadyToStartContainers");
  return {
    phase: runs ? "Running" : state === EXIT.completed ? "Succeeded" : "Failed",
    startTime,
    podIP: addressOf(pod),
    conditions: READINESS.map((type) => ({ type, status: holds(type) ? "True" : "False", lastTransitionTime: now })),
    containerStatuses: pod.spec.containers.map((container) => statusFor(container, state)),
    initContainerStatuses: pod.spec.initContainers?.map((each) =>
      statusFor(each, runs && each.restartPolicy === "Always" ? "ready" : EXIT.completed),
    ),
  };
}

/** Starts and ends the pods of every simulated kubelet. `lifeOf` gives the signal of a node's kubelet, if it has one. */
export function podRunner(api: Client, lifeOf: (nodeName: string) => AbortSignal | undefined) {
  /** By pod UID: when it started, and the steps under way, so that each is taken once however often the pod is seen. */
  const known = new Map<string, { startedAtMs: number; steps: Set<string> }>();

  return (pod: Pod, deleted: boolean): void => {
    const { uid = "", name, namespace, deletionTimestamp, deletionGracePeriodSeconds, annotations } = pod.metadata;
    const life = lifeOf(pod.spec.nodeName ?? "");
    if (deleted || !life) return void known.delete(uid);
    const { startedAtMs, steps } = known.get(uid) ?? { startedAtMs: Date.now(), steps: new Set<string>() };
    known.set(uid, { startedAtMs, steps });

    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const become = (state: State) =>
      api.call("PATCH", `${path}/status`, {
        body: { metadata: { uid }, status: statusOf(pod, state) },
        headers: STRATEGIC,
      });
    const leftMs = (annotation: string) => Math.max(0, startedAtMs + annotatedMs(pod, annotation) - Date.now());
    const phase = pod.status?.phase;
    const hasEnded = phase === "Succeeded" || phase === "Failed";

    const due = new Map<string, [waitMs: number, work: () => Promise<unknown>]>();
    if (deletionTimestamp) {
      const { waitMs, exitCode } = stopOf(pod);
      const stop = async () => {
        // A Job's finalizer keeps the pod until its controller has seen how it ended.
        if (pod.metadata.finalizers?.length && !hasEnded) await become(exitCode);
        await api.call("DELETE", path, { body: { gracePeriodSeconds: 0, preconditions: { uid } } });
      };
      due.set(`stop ${deletionGracePeriodSeconds} ${hasEnded}`, [phase === "Running" ? waitMs : 0, stop]);
    } else if (phase === "Pending") {
      due.set("start", [0, () => become(leftMs(READY_SECONDS) > 0 ? "starting" : "ready")]);
    } else if (phase === "Running" && !isReady(pod)) {
      due.set("ready", [leftMs(READY_SECONDS), () => become("ready")]);
    }
    // Work that is done within the grace period succeeds.
    if (phase === "Running" && annotations?.[RUN_SECONDS])
      due.set("finish", [leftMs(RUN_SECONDS), () => become(EXIT.completed)]);

    for (const step of steps) if (!due.has(step)) steps.delete(step);
    for (const [step, [waitMs, work]] of due) {
      if (steps.has(step)) continue;
      steps.add(step);
      void keepTrying(waitMs, life, async () => {
        if (!known.get(uid)?.steps.has(step)) return;
        await work().catch(ignoring(404, 409, 422));
      });
    }
  };
}
