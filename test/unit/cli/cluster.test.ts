import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { RECORDED } from "../../../cli/cluster/file.ts";
import { addFieldOptions, applyFlags } from "../../../cli/cluster/flags.ts";
import { helmArguments, shellCommand } from "../../../cli/cluster/helm.ts";
import { connect } from "../../../cli/connect.ts";
import { clusterSchema } from "../../../shared/api/cluster.ts";

const SUBSCRIPTION = "aaaaaaaa-0000-4000-8000-000000000001";
const GROUP = `/subscriptions/${SUBSCRIPTION}/resourceGroups/nodes`;
const FOUND = { name: "prod", uid: "1", server: "https://prod.example", ca: "PEM" };

function edit(base, line) {
  const command = addFieldOptions(new Command(), { removals: true }).exitOverride();
  return applyFlags(base, command.parse(line.split(" "), { from: "user" }).opts());
}
const prod = edit(FOUND, `--aks ${GROUP}/aks --subscription ${SUBSCRIPTION} --resource-group nodes --location westus2`);

test("every field of the registry has a flag", () => {
  const times = [
    "ttl-after-not-registered",
    "ttl-after-not-initialized",
    "join-together-wait",
    "poll-interval",
    "validation-period",
    "collect-interval",
    "orphan-grace-period",
  ];
  const edited = edit(
    prod,
    `--mode observe --uid 2 --server https://new.example --ca-file LICENSE --join-address a:443 --aks ${GROUP}/other ` +
      `--kubeconfig-secret https://vault.example/secrets/a --relay-namespace a --resource-group b --allow ${GROUP} ` +
      `--node-identity ${GROUP}/identity --ssh-public-key key --max-nodes 0 --max-collections-per-hour 1 ` +
      "--preference-policy Ignore --min-values-policy BestEffort --default-spread zone=1 " +
      `--aks-nodes machines --aks-batches on --pod-subnet ${GROUP}/pods ` +
      times.map((flag) => `--${flag} 7s`).join(" "),
  );
  const untouched = Object.keys(clusterSchema.shape).filter(
    (key) => JSON.stringify(edited[key]) === JSON.stringify(prod[key]),
  );
  expect(untouched.sort()).toEqual(["name", ...Object.keys(RECORDED)].sort());
});

test.each(["utf8", "utf16le"])("a CA that Windows saved as %s is read as a clean one", (encoding) => {
  const pem = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
  const dir = mkdtempSync(join(tmpdir(), "joinery-ca-"));
  const caFile = join(dir, "ca.pem");
  writeFileSync(caFile, `\uFEFF${pem.replaceAll("\n", "\r\n")}`, encoding);
  const { ca } = applyFlags(prod, { caFile });
  rmSync(dir, { recursive: true });
  expect(ca).toBe(pem);
});

test("`none` lifts one cap and puts back a default", () => {
  const capped = edit(prod, "--max-nodes 5 --max-price-per-hour 2.5 --poll-interval 5s");
  expect(edit(capped, "--max-nodes none --poll-interval none")).toEqual({ ...prod, caps: { pricePerHour: 2.5 } });
});

test("scopes are added once and removed, in any letter case and either spelling", () => {
  const wider = edit(prod, `--scope ${SUBSCRIPTION}/spare --scope ${GROUP.toUpperCase()}`);
  expect(wider.scopes.map(({ resourceGroup }) => resourceGroup)).toEqual(["nodes", "spare"]);
  expect(edit(wider, `--remove-scope ${SUBSCRIPTION}/SPARE`)).toEqual(prod);
});

test.each([
  ["--max-nodes many", '--max-nodes must be a whole number, such as 200, not "many"'],
  ["--max-nodes 1.5", "--max-nodes must be a whole number"],
  ["--max-price-per-hour $5", "--max-price-per-hour must be dollars per hour"],
  ["--max-collections-per-hour 0", "--max-collections-per-hour must be a whole number from 1 up"],
  ["--poll-interval soon", "--poll-interval: must be a duration"],
  ["--location none", "--location is needed"],
  ["--scope nodes", "must be SUBSCRIPTION_ID/RESOURCE_GROUP"],
  ["--allow subnet", "--allow: must be an ARM ID"],
  [`--disallow ${GROUP}`, "it has only none"],
  [`--remove-scope ${GROUP}`, "is the default scope"],
  ["--aks none", "Say how the app signs in"],
])("%s is refused in the flag's own words", (line, words) => {
  expect(() => edit(prod, line)).toThrow(words);
});

test("the Helm command matches the entry, and quotes what a shell would expand", () => {
  const command = shellCommand(
    helmArguments({ ...prod, mode: "observe" }, { functionsUrl: "https://a/$b", principalID: "oid" }),
  );
  for (const value of ["clusterName=prod", "mode=observe", "app.entraObjectId=oid", "'functionsUrl=https://a/$b'"]) {
    expect(command).toContain(`--set-string ${value}`);
  }
});

test.each([
  [{}, "Say which Joinery"],
  [{ sandbox: "no-such-folder" }, "No sandbox is ready"],
  [{ storageAccount: "http://plain.example" }, "must be an account's name"],
])("connecting with %j says what is missing", async (options, words) => {
  await expect(connect(options, {})).rejects.toThrow(words);
});
