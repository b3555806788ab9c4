import { sameId } from "../../../shared/api/resource-id.ts";
import { DAY } from "../../../shared/util/time.ts";
import { ok } from "../arm/call.ts";
import { CLIENT_ID, PRINCIPAL_ID, TENANT_ID } from "../layout.ts";
import { Refusal } from "../refusal.ts";
import { nextGuid, type State } from "../state.ts";
import type { AzureRequest, AzureResponse, Principal } from "../types.ts";

export const IDENTITY_PATH = "/msi/token";
export const ARM_AUDIENCE = "https://management.azure.com";
const AUTHORITY = `https://login.microsoftonline.com/${TENANT_ID}`;

const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");

/** A JWT with the claims that Azurite checks. It is not signed: the model knows the tokens that it gave out. */
export function issueToken(state: State, principal: Principal, audience: string, lifeMs: number): string {
  const { nowMs } = state.agenda;
  const issuedAt = Math.floor(nowMs / 1000) - 300;
  const claims = {
    aud: audience,
    iss: `https://sts.windows.net/${TENANT_ID}/`,
    iat: issuedAt,
    nbf: issuedAt,
    exp: Math.floor((nowMs + lifeMs) / 1000),
    tid: TENANT_ID,
    ...(principal === "app" && { appid: CLIENT_ID, oid: PRINCIPAL_ID }),
  };
  const nonce = encode([nextGuid(state), state.options.random()]);
  const token = `${encode({ typ: "JWT", alg: "RS256" })}.${encode(claims)}.${nonce}`;
  state.tokens.set(token, { principal, audience, expiresAtMs: nowMs + lifeMs });
  return token;
}

export function authenticate(state: State, request: AzureRequest, audience: string, challenge = ""): Principal {
  const header = request.headers.authorization;
  const token = state.tokens.get(header?.replace(/^Bearer /i, "") ?? "");
  const refuse = (code: string, message: string) =>
    new Refusal(401, code, message, {
      headers: { "www-authenticate": `Bearer authorization="${AUTHORITY}"${challenge}` },
    });
  if (!header) throw refuse("AuthenticationFailed", "Authentication failed. The 'Authorization' header is missing.");
  if (!token) throw refuse("InvalidAuthenticationToken", "The access token is invalid.");
  if (token.expiresAtMs <= state.agenda.nowMs)
    throw refuse("ExpiredAuthenticationToken", "The access token has expired.");
  if (token.audience !== audience) {
    throw refuse("InvalidAuthenticationTokenAudience", `The token is for '${token.audience}', not '${audience}'.`);
  }
  return token.principal;
}

/** The Functions host's managed identity endpoint. The server checks the value of its header. */
export function answerIdentity(state: State, request: AzureRequest, url: URL): AzureResponse {
  const resource = url.searchParams.get("resource")?.replace(/\/$/, "");
  if (!request.headers["x-identity-header"]) throw new Refusal(401, "Unauthorized", "X-IDENTITY-HEADER is missing.");
  if (!resource) throw new Refusal(400, "InvalidRequest", "The resource parameter is missing.");
  if (!sameId(url.searchParams.get("client_id") ?? "", CLIENT_ID)) {
    throw new Refusal(400, "IdentityNotFound", "No managed identity with that client_id is assigned to this app.");
  }
  // A client that is pointed at another ARM endpoint may name that, or ARM's older name, as the audience.
  const isArm = /^https:\/\/(management\.core\.windows\.net|127\.0\.0\.1:\d+)$/.test(resource);
  return ok({
    access_token:
      state.options.foreignToken?.(resource) ?? issueToken(state, "app", isArm ? ARM_AUDIENCE : resource, DAY),
    expires_on: String(Math.floor((state.agenda.nowMs + DAY) / 1000)),
    resource,
    token_type: "Bearer",
    client_id: CLIENT_ID,
  });
}
