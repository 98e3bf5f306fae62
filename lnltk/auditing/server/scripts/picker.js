// Choosing a class, or any number of tags, by typing part of a name.

import { $ } from "./link.js";

export const classes = JSON.parse($("#classes").textContent);

const MOST_SHOWN = 50;
const dialog = $("#picker");
const input = $("#picker input");
const list = $("#choices");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const searched = classes.map((name) => ({ name, text: plain(name) }));
const isForTags = "tags" in dialog.dataset;
const SAVE = {};
let ticked = [];
let found = [];
let place = 0;
let onPick = null;

export const isPicking = () => dialog.open;

export function pickClass(then, present) {
  onPick = then;
  ticked = isForTags ? classes.filter((name) => `|${present}|`.includes(`|${name}|`)) : [];
  input.value = "";
  search();
  dialog.showModal();
}

function search() {
  const typed = plain(input.value.trim());
  const words = typed.split(/\s+/);
  const rank = ({ name, text }) => (text === typed || (!typed && ticked.includes(name)) ? 0 : text.startsWith(typed) ? 1 : 2);
  const caption = ({ name }) => (name === undefined ? `Save: ${tags()}` : ticked.includes(name) ? `✓ ${name}` : name);
  found = searched
    .filter(({ text }) => words.every((word) => text.includes(word)))
    .sort((first, second) => rank(first) - rank(second))
    .slice(0, MOST_SHOWN);
  if (isForTags && !typed) found.unshift(SAVE);
  list.replaceChildren(
    ...found.map((each, at) => {
      const item = Object.assign(document.createElement("li"), { textContent: caption(each), id: `choice-${at}`, role: "option" });
      item.addEventListener("click", () => pick(at));
      return item;
    }),
  );
  point(0);
}

function point(at) {
  place = Math.max(0, Math.min(at, found.length - 1));
  [...list.children].forEach((item, each) => (item.ariaSelected = each === place));
  list.children[place]?.scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", `choice-${place}`);
}

function pick(at) {
  if (!found[at]) return;
  const { name } = found[at];
  if (!isForTags || found[at] === SAVE) {
    dialog.close();
    return onPick(name ?? tags());
  }
  ticked = classes.filter((each) => ticked.includes(each) !== (each === name));
  input.value = "";
  input.focus();
  search();
}

const tags = () => ticked.join("|") || "(none)";

input.addEventListener("input", search);
input.addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || (!move && event.key !== "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (move) point(place + move);
  else pick(place);
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
