// Browsing, filtering, and deciding many rows at once.

import { $, admitDecision, all, call, counted, decide, events } from "./link.js";
import { pickClass } from "./picker.js";

const TYPING_MS = 150;
const selected = new Set();
let page = { rows: [], number: 0, pages: 1, total: 0 };
let filter = {};
let isAllSelected = false;
let focus = 0;
let asked = 0;
let typing = null;

const cards = () => all("#cards .card");
const isShown = () => !$("#grid").hidden;

export const grid = {
  section: "#grid",
  enter: () => load(page.number, true),
  leave() {},
  poll: () => call("state").catch(() => null),

  act(action, label = "") {
    if (["skip", "only", "together"].includes(action) || !page.rows.length || !admitDecision()) return;
    const picked = selected.size ? page.rows.filter((row) => selected.has(row.key)) : [page.rows[focus]];
    if (action === "relabel" && !label) return pickClass((chosen) => grid.act(action, chosen), picked[0].label);
    const rows = picked.filter((row) => action !== "accept" || row.offer);
    const order = isAllSelected ? { filter, fit: page.fit } : { rows };
    const again = () => isShown() && load(page.number, true);
    select([]);
    decide({ action, label, ...order }, ({ decided }) => `${counted(decided, "row")} decided.`, again, again);
  },

  press(event) {
    const across = cards().filter((card, _, [first]) => card.offsetTop === first.offsetTop).length;
    const move = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: across, ArrowUp: -across }[event.key];
    const isOnControl = event.target.matches("button");
    const button = { x: "#select-page", X: "#select-all", p: "#previous", n: "#following" }[event.key];
    if (move) point(focus + move, true);
    else if (button) $(button).click();
    else if (event.key === "/") $("#filter [name=text]").focus();
    else if (event.key === "Escape") select([]);
    else if (event.key === " " && !isOnControl) toggle(focus);
    else if (event.key === "Enter" && !isOnControl) open(focus);
    else return false;
    return true;
  },
};

async function load(number, keepsFocus = false) {
  const turn = (asked += 1);
  const wanted = Object.fromEntries(new FormData($("#filter")));
  const answer = await call("grid", { filter: wanted, number }).catch(() => null);
  if (!answer || turn !== asked) return;
  [page, filter] = [answer, wanted];
  $("#cards").innerHTML = page.html;
  $("#matches").textContent = `${counted(page.total, "row")} · page ${page.number + 1} of ${page.pages.toLocaleString("en")}`;
  $("#previous").disabled = page.number === 0;
  $("#following").disabled = page.number + 1 === page.pages;
  cards().forEach((card, at) => {
    card.addEventListener("click", () => toggle(at));
    card.addEventListener("dblclick", () => open(at));
  });
  select([]);
  point(keepsFocus ? focus : 0, !$("#filter").contains(document.activeElement));
}

function point(at, takesFocus) {
  focus = Math.max(0, Math.min(at, page.rows.length - 1));
  cards().forEach((card, each) => (card.tabIndex = each === focus ? 0 : -1));
  if (takesFocus) cards()[focus]?.focus();
}

function toggle(at) {
  const key = page.rows[at]?.key;
  if (!key) return;
  point(at, true);
  select(selected.has(key) ? [...selected].filter((each) => each !== key) : [...selected, key]);
}

function select(keys, isAll = false) {
  selected.clear();
  keys.forEach((key) => selected.add(key));
  isAllSelected = isAll;
  cards().forEach((card, at) => (card.ariaSelected = selected.has(page.rows[at].key)));
  const count = selected.size ? `${selected.size} selected` : "Space selects, Enter opens";
  $("#selection").textContent = isAll ? `All undecided of ${page.total.toLocaleString("en")}` : count;
}

function open(at) {
  if (page.rows[at]) events.dispatchEvent(new CustomEvent("open", { detail: page.rows[at].key }));
}

// A drawn row counts in the measurement, so it is never swept up with others.
const sweepable = () => page.rows.filter((row) => !row.isDrawn && !row.isDecided).map((row) => row.key);

$("#select-page").addEventListener("click", () => select(selected.size && !isAllSelected ? [] : sweepable()));
$("#select-all").addEventListener("click", () => (isAllSelected ? select([]) : select(sweepable(), true)));
$("#previous").addEventListener("click", () => load(page.number - 1));
$("#following").addEventListener("click", () => load(page.number + 1));
$("#filter").addEventListener("input", (event) => {
  clearTimeout(typing);
  typing = setTimeout(() => load(0), event.target.name === "text" ? TYPING_MS : 0);
});
$("#filter").addEventListener("submit", (event) => event.preventDefault());
$("#filter").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "Escape") return;
  event.preventDefault();
  event.stopPropagation();
  event.target.blur();
  point(0, true);
});
events.addEventListener("undone", () => isShown() && load(page.number, true));
