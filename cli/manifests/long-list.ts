// kubectl prints a whole cluster as one List, which may be too long for a string. Its items can be read a few at a time,
// since each starts a line at the same indent.

const LONGEST_ITEM = 64 * 2 ** 20;
/** All up to the first item, then what starts each item: in YAML, or in JSON. */
const FIRST_ITEM = /^(?:items:\r?\n(?<yaml>- )| *"items": +\[\r?\n(?<json> +\{))/m;

/**
 * Regroups a List's text, one part for each piece. All parts are bare arrays of items but the last, which is the List
 * with the items that remain, and so fails to parse if it was cut short. Throws `refusal` if the text is no such List.
 */
export function* partsOfList(pieces: Iterable<string>, refusal: Error): Generator<string> {
  let list: { head: string; opener: string; isJson: boolean } | undefined;
  let unread = "";
  for (const piece of pieces) {
    unread += piece;
    if (!list) {
      const found = FIRST_ITEM.exec(unread);
      if (!found) throw refusal;
      const { yaml, json = "" } = found.groups!;
      const opener = yaml ?? json;
      list = { head: unread.slice(0, found.index + found[0].length - opener.length), opener, isJson: !yaml };
      unread = unread.slice(list.head.length);
    }
    const end = unread.lastIndexOf(`\n${list.opener}`) + 1;
    // No object is this large, and text without end would outgrow a string.
    if (end === 0 && unread.length > LONGEST_ITEM) throw refusal;
    if (end === 0) continue;
    const items = unread.slice(0, end);
    unread = unread.slice(end);
    yield list.isJson ? `[${items.trimEnd().slice(0, -",".length)}]` : items;
  }
  if (list) yield list.head + unread;
}
