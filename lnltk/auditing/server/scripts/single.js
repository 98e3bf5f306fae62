// One row at a time. The next few are fetched ahead, so that a key press waits for nothing.

import { $, admitDecision, all, call, decide, events, state } from "./link.js";
import { pickClass } from "./picker.js";

const NOTHING = {
  drawn: "No row is left to draw.",
  flagged: "No flagged row is left, apart from any that are drawn for a check. Checks may also turn up more.",
  chosen: "This row is no longer in the audit.",
};
const unsaved = new Set();
let rows = []; // the first is on the screen
let name = null;
let chosen = "";
let asked = 0;

export const single = {
  section: "#single",

  enter(queue, key = "") {
    [name, chosen, rows] = [queue, key, []];
    $("#row").replaceChildren();
    return refill();
  },

  leave() {
    [name, rows] = [null, []];
    asked += 1;
  },

  poll: () => refill(),

  act(action, label = "") {
    const row = rows[0];
    if (!row || !admitDecision() || (action === "accept" && !row.offer)) return;
    const together = row.element.querySelector(".together input");
    if (action === "together") return together?.click();
    if (action === "only") return together && settle(row, "keep", "", "drop");
    const duplicates = together?.checked && action !== "skip" ? "alike" : null;
    if (action === "relabel" && !label) return pickClass((picked) => settle(row, action, picked, duplicates), row.label);
    settle(row, action, label, duplicates);
  },
};

function settle(row, action, label, duplicates) {
  const from = name;
  const { key, was, offer } = row;
  const outcome = { keep: row.label || "no label", accept: offer, relabel: label }[action];
  const what = outcome ? (outcome === row.label ? `kept ${outcome}` : `now ${outcome}`) : action === "drop" ? "dropped" : "skipped";
  const describe = ({ guess, decided }) =>
    `Row ${row.id}: ${what}.` +
    (decided > 1 ? ` Duplicates ${duplicates === "drop" ? "dropped" : "decided alike"}: ${decided - 1}.` : "") +
    (!guess ? "" : guess === outcome ? " The model thought so too." : ` The model suggested ${guess}.`);
  const saved = () => {
    unsaved.delete(key);
    if (from === "chosen") events.dispatchEvent(new Event("back"));
    else refill();
  };
  const undone = () => {
    if (name === from && from !== "chosen") rows = [row, ...rows.filter((each) => each.key !== key)];
    events.dispatchEvent(new Event("undone"));
    if (name) show();
  };
  unsaved.add(key);
  rows = rows.filter((each) => each.key !== key && (!duplicates || each.group !== row.group || each.isDrawn));
  if (from !== "chosen") show();
  decide({ action, label, duplicates, rows: [{ key, was, offer }] }, describe, saved, undone);
}

async function refill() {
  if (!name) return;
  const turn = (asked += 1);
  const known = new Map(rows.map((row) => [row.key, row]));
  const settled = new Set(unsaved);
  const answer = await call("queue", { name, chosen, have: [...known.keys(), ...settled] }).catch(() => null);
  if (!answer || turn !== asked) return;
  const fresh = answer.rows
    .filter(({ key }) => !unsaved.has(key) && !settled.has(key))
    .map((row) => known.get(row.key) ?? prepared(row));
  // The row on the screen stays, or a key press could land on another than was read.
  const [first] = rows;
  rows = first ? [first, ...fresh.filter((row) => row.key !== first.key)] : fresh;
  show();
}

function prepared(row) {
  const element = document.createElement("div");
  element.innerHTML = row.html; // its images start to load now
  element.dataset.id = row.id;
  return { ...row, element };
}

function show() {
  const [row] = rows;
  if ((row?.element ?? null) !== $("#row").firstChild) {
    $("#row").replaceChildren(...(row ? [row.element] : []));
    scrollTo(0, 0);
  }
  $("#nothing").hidden = Boolean(row);
  $("#nothing").textContent = unsaved.size || state?.isLearning ? "One moment…" : NOTHING[name];
  for (const button of all("#single button")) {
    const { action } = button.dataset;
    button.disabled = action !== "undo" && (!row || (action === "accept" && !row.offer));
  }
}

events.addEventListener("refit", () => {
  rows = rows.slice(0, name === "drawn" ? rows.length : 1);
  refill();
});
