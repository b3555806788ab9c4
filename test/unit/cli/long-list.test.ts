import { dump } from "js-yaml";
import { partsOfList } from "../../../cli/manifests/long-list.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { dumpOf } from "../../bench/dump.ts";

const list = JSON.parse(JSON.stringify(dumpOf(2)));
const refusal = new Error("not a List");
const FORMS = {
  "kubectl's JSON": JSON.stringify(list, null, 4),
  "jq's JSON, saved on Windows": JSON.stringify(list, null, 2).replaceAll("\n", "\r\n"),
  YAML: dump(list, { seqNoIndent: true }),
};

const partsOf = (text, length) => [...partsOfList(text.match(new RegExp(`.{1,${length}}`, "gs")), refusal)];
const read = (texts) =>
  parseManifests([{ name: "dump", text: "", parts: () => texts.map((text) => ({ name: "dump", text })) }]);

describe.each(Object.entries(FORMS))("a List in %s", (_form, text) => {
  test.each([97, 20_000])("gives the same objects when it is read %i characters at a time", (length) => {
    const parts = partsOf(text, length);
    expect(parts.length).toBeGreaterThan(3);
    expect(read(parts)).toEqual(parseManifests([{ name: "dump", text }]));
  });

  test("is refused if it was cut short", () => {
    const cut = text.slice(0, text.indexOf("\n", text.length / 2) + 1);
    expect(() => read(partsOf(cut, 20_000))).toThrow(/not valid YAML or JSON|has no kind/);
  });
});

test("text that is not one List is refused at its first piece", () => {
  expect(() => partsOf("---\nkind: Pod\n".repeat(100), 100)).toThrow(refusal);
});
