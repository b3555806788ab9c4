import { createLocalJWKSet, decodeJwt, errors, jwtVerify, type JSONWebKeySet } from "jose";
import type { Cluster } from "../api/cluster.ts";
import { RecentMap } from "../util/recent-map.ts";

const RELAY_AUDIENCE = "joinery";

const KEYS_KEPT_MS = 10 * 60_000;
/** Anyone can present a token with a made-up key, and must not be able to make us flood an API server. */
const REFETCH_AFTER_MS = 10_000;
const ALGORITHMS = ["RS256", "ES256", "ES384", "ES512"];

/** `reason` is for the operator's log, never for the caller. */
export type TokenCheck = { accepted: true } | { accepted: false; reason: string };

/** Costs no I/O, so that junk is turned away before the registry is read. */
export function claimsToBeRelay(token: string): boolean {
  try {
    return [decodeJwt(token).aud].flat().includes(RELAY_AUDIENCE);
  } catch {
    return false;
  }
}

export function relayVerifier(fetchKeys: (cluster: Cluster) => Promise<JSONWebKeySet>, nowMs: () => number) {
  type Keys = { keys: Promise<ReturnType<typeof createLocalJWKSet>>; identity: string; atMs: number; failed?: true };
  const known = new RecentMap<Keys>(nowMs);

  function keysOf(cluster: Cluster, keyUnknown: boolean) {
    const identity = `${cluster.uid} ${cluster.server}`;
    const last = known.get(cluster.name);
    const keptMs = keyUnknown || last?.failed ? REFETCH_AFTER_MS : KEYS_KEPT_MS;
    if (last?.identity === identity && nowMs() < last.atMs + keptMs) return last.keys;

    const fresh: Keys = { keys: fetchKeys(cluster).then(createLocalJWKSet), identity, atMs: nowMs() };
    fresh.keys.catch(() => (fresh.failed = true));
    known.set(cluster.name, fresh);
    return fresh.keys;
  }

  return async (cluster: Cluster, token: string): Promise<TokenCheck> => {
    const verify = async (keyUnknown: boolean) =>
      jwtVerify(token, await keysOf(cluster, keyUnknown), {
        audience: RELAY_AUDIENCE,
        subject: `system:serviceaccount:${cluster.relay.namespace}:${cluster.relay.serviceAccount}`,
        algorithms: ALGORITHMS,
        requiredClaims: ["exp"],
        clockTolerance: 60,
        currentDate: new Date(nowMs()),
      });
    try {
      await verify(false).catch((error: unknown) => {
        if (error instanceof errors.JWKSNoMatchingKey) return verify(true);
        throw error;
      });
      return { accepted: true };
    } catch (error) {
      return { accepted: false, reason: (error as Error).message };
    }
  };
}
