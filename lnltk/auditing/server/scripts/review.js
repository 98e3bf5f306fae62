// The page's steps, and its keys.

import { finish } from "./finish.js";
import { grid } from "./grid.js";
import { $, admitDecision, all, call, events, isLinked, state, undo, whenSaved } from "./link.js";
import { classes, isPicking } from "./picker.js";
import { single } from "./single.js";

const VIEWS = { drawn: single, flagged: single, grid, finish, chosen: single };
const STEPS = all("[data-view]").map((button) => button.dataset.view);
const ACTIONS = { k: "keep", a: "accept", c: "relabel", d: "drop", s: "skip", u: "undo", o: "only", t: "together" };
const [BUSY_POLL_MS, IDLE_POLL_MS] = [200, 2000];
let name = null;

async function go(next, key) {
  VIEWS[name]?.leave();
  name = next;
  for (const view of new Set(Object.values(VIEWS))) $(view.section).hidden = view !== VIEWS[next];
  for (const button of all("[data-view]")) button.ariaCurrent = button.dataset.view === step();
  history.replaceState(null, "", `#${step()}`);
  if (next === "flagged" || (next === "grid" && !key)) await refitted();
  if (name === next) await VIEWS[next].enter(next, key);
}

const step = () => (name === "chosen" ? "grid" : name);

// Suggestions should know the latest answers before they are shown.
async function refitted() {
  $("#row").replaceChildren();
  await whenSaved();
  await call("state", { wants_refit: true }).catch(() => null);
  while (state?.isLearning && isLinked()) {
    await new Promise((resolve) => setTimeout(resolve, BUSY_POLL_MS / 4));
    await call("state").catch(() => null);
  }
}

function act(action, label) {
  if (action !== "undo") VIEWS[name].act?.(action, label);
  else if (name !== "finish" && admitDecision()) undo();
}

function press(event) {
  const key = event.key.toLowerCase();
  // The picker's field keeps the focus for a moment after it has closed.
  if (isPicking() || event.target.matches("main input:not([type=checkbox]), select")) return false;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "z" && !event.altKey) return act("undo") ?? true;
    // Many keyboards type brackets with AltGr or Option.
    if (event.metaKey || !"[]".includes(key)) return false;
  }
  if (VIEWS[name].press?.(event)) return true;
  // A key that is held down must not decide rows that nobody has read.
  if (event.repeat) return false;
  const move = { "[": -1, "]": 1 }[key];
  const quick = /^\d$/.test(key) && classes[$(`[data-key="${key}"]`)?.dataset.class];
  if (move) go(STEPS.at((STEPS.indexOf(step()) + move) % STEPS.length));
  else if (key === "escape" && name === "chosen") go("grid", "back");
  else if (quick) act("relabel", quick);
  else if (ACTIONS[key]) act(ACTIONS[key]);
  else return false;
  return true;
}

async function poll() {
  if (!document.hidden) await VIEWS[name].poll();
  const since = Date.now();
  do await new Promise((resolve) => setTimeout(resolve, BUSY_POLL_MS));
  while (!state?.isLearning && Date.now() - since < IDLE_POLL_MS);
  poll();
}

addEventListener("keydown", (event) => press(event) && event.preventDefault());
addEventListener("click", (event) => {
  const { view, action, class: index } = event.target.closest("button")?.dataset ?? {};
  if (view) go(view);
  else if (action) act(action);
  else if (index) act("relabel", classes[index]);
});
$("#notice button").addEventListener("click", () => ($("#notice").hidden = true));
events.addEventListener("open", (event) => go("chosen", event.detail));
events.addEventListener("back", () => name === "chosen" && go("grid", "back"));

await go(STEPS.includes(location.hash.slice(1)) ? location.hash.slice(1) : "drawn");
poll();
