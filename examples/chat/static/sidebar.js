// The list of the visitor's conversations.

import { element, updateChildren } from "./dom.js";
import { getJson } from "./server.js";

const list = document.querySelector("#conversations");
const older = document.querySelector("#older");
const STATUSES = { running: "Answering", paused: "Needs your approval" };

let conversations = [];
let pageCount = 1;
let latestLoad = 0;

export async function load() {
  const thisLoad = ++latestLoad;
  const loaded = [];
  let next = "";
  for (let count = 0; count < pageCount && next !== null; count++) {
    const page = await getJson(`chats?${new URLSearchParams({ after: next })}`);
    loaded.push(...page.conversations);
    next = page.next;
  }
  if (thisLoad !== latestLoad) return;
  conversations = loaded;
  older.hidden = next === null;
}

export function loadOlder() {
  pageCount++;
  return load();
}

export function titleOf(id) {
  return conversations.find((each) => each.id === id)?.title;
}

export function show(openId) {
  const items = conversations.map(({ id, title, status }) => {
    const isOpen = id === openId;
    return { id, title, isOpen, remark: isOpen ? "" : STATUSES[status] };
  });
  updateChildren(list, items, ({ id, title, isOpen, remark }) => {
    const properties = { href: `#${id}`, dir: "auto", ariaCurrent: isOpen ? "page" : null };
    const link = element("a", properties, title || "Untitled", remark && element("small", {}, remark));
    return element("li", {}, link);
  });
}
