import type { TokenCredential } from "@azure/identity";
import { OPERATIONS, targetOf, type ArmCall, type Operation } from "../arm.ts";

/** One call, laid out as the SDKs take it. */
interface SdkCall extends ArmCall {
  group: string;
  /** The resource, or the parent of `child`. */
  name: string;
  child: string;
  options: {
    abortSignal: AbortSignal;
    onResponse(response: RawResponse): void;
    ifMatch?: string;
    ifNoneMatch?: string;
  };
}

export interface RawResponse {
  status: number;
  rawHeaders?: Record<string, string>;
  parsedBody?: unknown;
}

/** An SDK's client for one subscription. Its answers are read from `onResponse`, so what it returns is unused. */
export type Client = Partial<Record<Operation | "link", (call: SdkCall) => PromiseLike<unknown>>>;

export const firstPage = (list: { byPage(): AsyncIterator<unknown> }) => list.byPage().next();

type Method = "get" | "put" | "post";

/** For a call that the SDK has no method for: its client sends the request as it stands. */
export const plainCall =
  (client: { pathUnchecked(path: string): Record<Method, (options: object) => PromiseLike<unknown>> }) =>
  (call: SdkCall) => {
    const { ifMatch, ifNoneMatch, body, options } = call;
    const conditions = {
      ...(ifMatch && { "if-match": ifMatch }),
      ...(ifNoneMatch && { "if-none-match": ifNoneMatch }),
    };
    const method = OPERATIONS[call.operation].method.toLowerCase() as Method;
    const headers = { ...call.headers, ...conditions };
    return client.pathUnchecked(targetOf(call))[method]({ ...options, headers, body, skipUrlEncoding: true });
  };

export type Connect = (
  credential: TokenCredential,
  subscriptionID: string,
  options: { endpoint: string; retryOptions: { maxRetries: number } },
) => Client;
