import { DAY } from "../shared/util/time.ts";
import { savePrivate } from "./files.ts";
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { mkdirSync } from "node:fs";
import * as x509 from "@peculiar/x509";
import { LOOPBACK } from "./loopback.ts";

export type Certificates = Awaited<ReturnType<typeof makeCertificates>>;

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

const makeKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
const pemOf = (key: webcrypto.CryptoKey) => KeyObject.from(key).export({ type: "pkcs8", format: "pem" }) as string;

/** A CA of its own, and one certificate for the loopback address. Each is PEM, and is in a file too. */
export async function makeCertificates(dir: string) {
  const [caKeys, serverKeys] = await Promise.all([makeKeys(), makeKeys()]);
  const common = {
    issuer: "CN=joinery-sandbox-ca",
    signingKey: caKeys.privateKey,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY),
    notAfter: new Date(Date.now() + 365 * DAY),
  };
  const { keyCertSign, digitalSignature } = x509.KeyUsageFlags;
  const authority = await x509.X509CertificateGenerator.create({
    ...common,
    subject: common.issuer,
    publicKey: caKeys.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(keyCertSign | digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  const server = await x509.X509CertificateGenerator.create({
    ...common,
    subject: "CN=joinery-sandbox",
    publicKey: serverKeys.publicKey,
    extensions: [
      new x509.KeyUsagesExtension(digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: "ip", value: LOOPBACK },
        { type: "dns", value: "localhost" },
      ]),
      await x509.AuthorityKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });

  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const [ca, cert, key] = [
    `${authority.toString("pem")}\n`,
    `${server.toString("pem")}\n`,
    pemOf(serverKeys.privateKey),
  ];
  return {
    ca,
    cert,
    key,
    caFile: savePrivate(dir, "ca.crt", ca),
    caKeyFile: savePrivate(dir, "ca.key", pemOf(caKeys.privateKey)),
    certFile: savePrivate(dir, "server.crt", cert),
    keyFile: savePrivate(dir, "server.key", key),
  };
}
