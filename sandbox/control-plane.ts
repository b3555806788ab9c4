import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { type Program, tool } from "../scripts/tools.ts";
import type { Certificates } from "./certificates.ts";
import { savePrivate } from "./files.ts";
import { answers, clientFor } from "./http.ts";
import { freePort, LOOPBACK } from "./loopback.ts";
import { type Running, start } from "./processes.ts";

interface ControlPlaneOptions {
  dir: string;
  certificates: Certificates;
  /** Further users, by bearer token. They have no rights until a binding gives them some. */
  users?: Record<string, string>;
  /** False leaves out the scheduler and the controller manager. */
  controllers?: boolean;
  large?: LargeOptions;
}

/** For thousands of nodes on one machine. Their kubelets need not renew leases, and etcd takes writes in bulk. */
export interface LargeOptions {
  /** Another etcd. Only from 3.5.13 does the API server answer lists from its cache. */
  etcd?: string;
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

export function kubeconfigFor({ server, ca }: { server: string; ca: string }, token: string): string {
  const name = "joinery-sandbox";
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

/** Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager, empty, with their files in `dir`. */
export async function startControlPlane(options: ControlPlaneOptions) {
  const { dir, certificates, users = {}, controllers = true, large } = options;
  const [etcdPort, peerPort, port] = [await freePort(), await freePort(), await freePort()];
  const [etcdUrl, peerUrl] = [`http://${LOOPBACK}:${etcdPort}`, `http://${LOOPBACK}:${peerPort}`];
  const server = `https://${LOOPBACK}:${port}`;
  const adminToken = randomUUID();
  const admin = clientFor(server, certificates.ca, { authorization: `Bearer ${adminToken}` });

  mkdirSync(dir, { recursive: true });
  const accounts = Object.entries(users).map(([token, name]) => `${token},${name},${name}\n`);
  const tokenFile = savePrivate(
    dir,
    "tokens.csv",
    [`${adminToken},admin,admin,system:masters\n`, ...accounts].join(""),
  );
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const signingKey = savePrivate(
    dir,
    "service-accounts.key",
    privateKey.export({ type: "pkcs1", format: "pem" }) as string,
  );
  const kubeconfig = savePrivate(dir, "admin.kubeconfig", kubeconfigFor({ server, ca: certificates.ca }, adminToken));
  const dataDir = join(dir, "etcd");

  const running: Running[] = [];
  async function launch(name: Program, flags: Record<string, string | number | boolean>): Promise<Running> {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    // Collecting garbage less often saves much of the CPU that these programs use when starting.
    const memoryShare = large && name !== "kube-apiserver" ? 1 / 7 : 1 / 3;
    const env = {
      GOGC: "300",
      GOMEMLIMIT: `${Math.max(3, Math.floor((memoryShare * totalmem()) / 2 ** 30))}GiB`,
      ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
    };
    const path = (name === "etcd" && large?.etcd) || (await tool(name)).path;
    running.push(start({ name, path, args, env, logFile: join(dir, `${name}.log`) }));
    return running.at(-1)!;
  }
  async function stop(): Promise<void> {
    admin.close();
    await Promise.all(running.map((each) => each.kill()));
    rmSync(dataDir, { recursive: true, force: true });
  }
  let controlling: Running[] = [];
  async function startControllers(): Promise<void> {
    const common = {
      kubeconfig,
      "leader-elect": false,
      "secure-port": 0,
      "kube-api-qps": 500,
      "kube-api-burst": 1000,
    };
    const scheduler = await launch("kube-scheduler", common);
    const manager = await launch("kube-controller-manager", {
      ...common,
      controllers: "*,bootstrapsigner,tokencleaner",
      "service-account-private-key-file": signingKey,
      "root-ca-file": certificates.caFile,
      "cluster-signing-cert-file": certificates.caFile,
      "cluster-signing-key-file": certificates.caKeyFile,
      "flex-volume-plugin-dir": join(dir, "flex"),
      ...(large && { "node-monitor-grace-period": "24h" }),
    });
    controlling = [scheduler, manager];
    await manager.ready(() => answers(admin, "/api/v1/namespaces/default/serviceaccounts/default"));
  }
  /** So that objects and their owners can be written in any order. */
  async function withoutControllers(work: () => Promise<void>): Promise<void> {
    await Promise.all(controlling.map((each) => each.kill()));
    await work();
    await startControllers();
  }

  try {
    rmSync(dataDir, { recursive: true, force: true });
    const etcd = await launch("etcd", {
      "data-dir": dataDir,
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
      "heartbeat-interval": 20,
      "election-timeout": 100,
      "unsafe-no-fsync": true,
      ...(large && { "quota-backend-bytes": 2 ** 33 }),
    });
    await etcd.ready(async () => (await fetch(`${etcdUrl}/health`)).ok);

    const { minor = Infinity } = await tool("kube-apiserver");
    const apiServer = await launch("kube-apiserver", {
      "etcd-servers": etcdUrl,
      "bind-address": LOOPBACK,
      "advertise-address": LOOPBACK,
      "secure-port": port,
      "endpoint-reconciler-type": "none",
      "tls-cert-file": certificates.certFile,
      "tls-private-key-file": certificates.keyFile,
      "client-ca-file": certificates.caFile,
      "token-auth-file": tokenFile,
      "authorization-mode": "Node,RBAC",
      "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
      "enable-bootstrap-token-auth": true,
      "allow-privileged": true,
      // So that users can give a node another disk limit than its size has.
      ...(minor >= 33 && { "feature-gates": "MutableCSINodeAllocatableCount=true" }),
      "service-account-key-file": signingKey,
      "service-account-signing-key-file": signingKey,
      // As kubeadm has it. Every cluster says the same, so only their keys tell their tokens apart.
      "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
      "service-cluster-ip-range": "10.96.0.0/16",
    });
    await apiServer.ready(() => answers(admin, "/readyz"));

    if (controllers) await startControllers();
  } catch (error) {
    await stop();
    throw error;
  }
  return { server, ca: certificates.ca, adminToken, kubeconfig, admin, etcdUrl, withoutControllers, stop };
}
