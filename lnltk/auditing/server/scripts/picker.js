// Choosing a class, or any number of tags, by typing part of a name.

import { $, classes, element, isTags } from "./dom.js";
import { closeDialog, openDialog } from "./input.js";

const dialog = $("#picker");
const input = $("#picker input");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const entries = classes.map((each, at) => ({ ...each, at, text: plain(each.name) }));
let likely = [];
let ticked = null; // for tags, once any has been changed
let present = [];
let found = [];
let place = -1; // of the marked entry. None is marked until the person types or moves.
let onPick = null;

// `then` is given the label as a list of names.
export function pickClass(row, then) {
  [likely, present, ticked, onPick] = [row.likely ?? [], row.present ?? [], null, then];
  input.value = "";
  search();
  openDialog(dialog, commands, input);
}

const commands = {
  option: (at) => pick(Number(at)),
  enter: () => (place < 0 ? saveTags() : pick(place)),
  "save-tags": () => finish(ticked ?? present),
  arrow(key) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (!move) return false;
    mark(Math.max(0, Math.min(place + move, found.length - 1)));
  },
};

function search() {
  const typed = plain(input.value.trim());
  const words = typed.split(/\s+/);
  const nearness = ({ text }) => (!typed || text === typed ? 0 : text.startsWith(typed) ? 1 : 2);
  const likelihood = ({ at }) => (likely.includes(at) ? likely.indexOf(at) : likely.length);
  found = entries
    .filter(({ text }) => words.every((word) => text.includes(word)))
    .sort((a, b) => nearness(a) - nearness(b) || likelihood(a) - likelihood(b));
  const options = document.createDocumentFragment();
  for (const [at, entry] of found.entries()) options.append(option(entry, at));
  $("#options").replaceChildren(options);
  $("#options").hidden = !found.length;
  $("#options").scrollTop = 0;
  input.setAttribute("aria-expanded", found.length > 0);
  const kind = isTags ? "tag" : "class";
  $("#no-match").textContent = found.length ? "" : `No ${kind} matches “${input.value.trim()}”.`;
  const chips = isTags ? (ticked ?? present) : [];
  $("#ticked").replaceChildren(...chips.map((name) => element("bdi", { className: "tag" }, name)));
  mark(typed && found.length ? 0 : -1);
}

function option({ name, description }, at) {
  const made = element(
    "div",
    { id: `option-${at}` },
    element("bdi", {}, name),
    description && element("small", { dir: "auto" }, description),
  );
  made.setAttribute("role", "option");
  made.setAttribute("aria-selected", isTags && (ticked ?? present).includes(name));
  Object.assign(made.dataset, { command: "option", value: at });
  return made;
}

function mark(at) {
  place = at;
  $("#options .marked")?.classList.remove("marked");
  const marked = $(`#option-${at}`);
  marked?.classList.add("marked");
  marked?.scrollIntoView({ block: "nearest" });
  if (marked) input.setAttribute("aria-activedescendant", marked.id);
  else input.removeAttribute("aria-activedescendant");
}

function pick(at) {
  const name = found[at]?.name;
  if (name === undefined) return;
  if (!isTags) return finish([name]);
  const before = ticked ?? present;
  ticked = classes
    .map((each) => each.name)
    .filter((each) => before.includes(each) !== (each === name));
  const scrolled = input.value ? 0 : $("#options").scrollTop;
  input.value = "";
  search();
  $("#options").scrollTop = scrolled;
}

function saveTags() {
  if (ticked && !input.value.trim()) finish(ticked);
}

function finish(label) {
  closeDialog(dialog);
  onPick(label);
}

input.addEventListener("input", search);
