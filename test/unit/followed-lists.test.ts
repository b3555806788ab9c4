import { followingLists } from "../../shared/reconcile/read/followed-lists.ts";

/** Like a real client, it gives new objects each time. */
function lister() {
  const ports = { cache: new Map(), nowMs: () => 0 };
  return async (listVersion, metadata) => {
    const list = async (kind, filter, each) => ({ items: [each({ metadata })], resourceVersion: listVersion });
    return (await followingLists(ports, { name: "main" }, { list, cheapListSize: 100 }, {}, {}).list("Node")).items[0];
  };
}

test("an object is the same one from pass to pass until its version or its UID changes", async () => {
  const list = lister();
  const first = await list("10", { uid: "a", resourceVersion: "5" });

  expect(await list("11", { uid: "a", resourceVersion: "5" })).toBe(first);
  expect((await list("12", { uid: "a", resourceVersion: "12" })).metadata.resourceVersion).toBe("12");
  expect((await list("13", { uid: "b", resourceVersion: "12" })).metadata.uid).toBe("b");
});

test("after a restore, a version that is given out again is not taken for the old one", async () => {
  const list = lister();
  await list("10", { uid: "a", resourceVersion: "9", name: "before" });

  await list("7", { uid: "a", resourceVersion: "9", name: "before" });

  expect((await list("10", { uid: "a", resourceVersion: "9", name: "after" })).metadata.name).toBe("after");
});
