import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { TokenCredential } from "@azure/identity";
import { BlobServiceClient, type ContainerClient } from "@azure/storage-blob";
import { HOLDER_BEATS_EVERY_MS, type Blobs, type StoredText } from "../reconcile/ports.ts";
import { codeOf, creating, explained, ignoring, inTime, NO_RETRY, QUICK_RETRY, statusOf } from "./storage.ts";

export const CONTAINER = "joinery";

/** The shortest that Azure allows, so that a dead holder blocks its cluster only briefly. */
const LEASE_SECONDS = 15;
const RENEW_EVERY_MS = 5000;

export function createBlobs(serviceUrl: string, credential: TokenCredential, container = CONTAINER): Blobs {
  const open = (retryOptions: object) =>
    new BlobServiceClient(serviceUrl, credential, { retryOptions }).getContainerClient(container);
  const retried = open(QUICK_RETRY);
  // A repeated conditional write could lose to its own first try, and report as failed what happened.
  const once = open(NO_RETRY);

  return {
    read: (path, known) => explained(`read blob ${path}`, read(retried, path, known)),
    write: (path, text, expected) => explained(`write blob ${path}`, writeWithRetry(once, path, text, expected)),
    remove: (path) => explained(`delete blob ${path}`, remove(retried, path)),
    list: (prefix) => explained(`list blobs under ${prefix}`, list(retried, prefix)),
    lease: (path, takeover) => explained(`lease blob ${path}`, lease(once, path, takeover)),
  };
}

const MISSING = ["BlobNotFound", "ContainerNotFound"];
const DROPPED = ["ECONNRESET", "EPIPE"];

async function read(container: ContainerClient, path: string, known?: StoredText): Promise<StoredText | undefined> {
  try {
    const conditions = { ifNoneMatch: known?.etag };
    const answer = await container.getBlobClient(path).download(0, undefined, { conditions, ...inTime() });
    if (!answer.readableStreamBody || !answer.etag) throw new Error("The answer had no body or no ETag.");
    return { text: await readText(answer.readableStreamBody), etag: answer.etag };
  } catch (error) {
    if (known && statusOf(error) === 304) return known;
    return ignoring(...MISSING)(error);
  }
}

async function write(container: ContainerClient, path: string, text: string, expected: string) {
  const conditions = expected === "any" ? {} : expected === "absent" ? { ifNoneMatch: "*" } : { ifMatch: expected };
  const body = Buffer.from(text);
  const upload = () => container.getBlockBlobClient(path).upload(body, body.length, { conditions, ...inTime() });
  const answer = await creating(["ContainerNotFound"], () => container.createIfNotExists(inTime()), upload).catch(
    ignoring("ConditionNotMet", "BlobAlreadyExists", "BlobNotFound"),
  );
  if (!answer) return undefined;
  if (!answer.etag) throw new Error("The answer had no ETag.");
  return { text, etag: answer.etag };
}

/** Tries again when the connection drops. A refusal then may be the first try's doing, so the outcome stays unknown. */
const writeWithRetry: typeof write = (...args) =>
  write(...args).catch(async (error: unknown) => {
    if (!DROPPED.includes(codeOf(error))) throw error;
    // Idle connections are often closed together, and the pool must first notice the others.
    await sleep(QUICK_RETRY.retryDelayInMs);
    const written = await write(...args);
    if (!written) throw error;
    return written;
  });

async function remove(container: ContainerClient, path: string): Promise<void> {
  await container
    .getBlobClient(path)
    .delete(inTime())
    .catch(ignoring(...MISSING));
}

async function list(container: ContainerClient, prefix: string): Promise<string[]> {
  const paths: string[] = [];
  try {
    for await (const blob of container.listBlobsFlat({ prefix, ...inTime() })) paths.push(blob.name);
  } catch (error) {
    if (paths.length > 0 || !MISSING.includes(codeOf(error))) throw error;
  }
  return paths;
}

/** A rival holds the lease, took it while we were writing the blob, or has acted since we read the blob. */
const LOST_RACE = ["LeaseAlreadyPresent", "LeaseIdMissing", "ConditionNotMet", "LeaseNotPresentWithLeaseOperation"];

async function lease(container: ContainerClient, path: string, takeover?: StoredText): ReturnType<Blobs["lease"]> {
  const blob = container.getBlobClient(path);
  const holder = blob.getBlobLeaseClient();
  const acquire = async () => {
    if (takeover) {
      await holder.breakLease(0, { conditions: { ifMatch: takeover.etag }, ...inTime() });
      // The new ETag keeps a rival that saw the same dead holder from breaking our lease in turn.
      if (!(await write(container, path, takeover.text, takeover.etag))) return undefined;
    }
    return holder.acquireLease(LEASE_SECONDS, inTime());
  };
  const acquired = creating(MISSING, () => write(container, path, "", "absent"), acquire);
  if (!(await acquired.catch(ignoring(...LOST_RACE)))) return undefined;

  // Safety never rests on the lease, and it runs out by itself, so a failed renewal or release stops nothing.
  const ignore = () => undefined;
  // Unlike a write of the text or the metadata, this leaves no old version behind.
  const beat = () => blob.setHTTPHeaders({}, { conditions: { leaseId: holder.leaseId }, ...inTime() });
  const timers = [
    setInterval(() => void holder.renewLease(inTime()).catch(ignore), RENEW_EVERY_MS).unref(),
    setInterval(() => void beat().catch(ignore), HOLDER_BEATS_EVERY_MS).unref(),
  ];
  return {
    async release() {
      timers.forEach(clearInterval);
      await holder.releaseLease(inTime()).catch(ignore);
    },
  };
}
