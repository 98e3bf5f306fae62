// The one owner of keys, clicks and focus. It turns them into commands for the screen or the open
// dialog, and holds back any that could land on something that the person has not seen.

import { $, pause, recall, remember } from "./dom.js";

// Nobody reads faster, so an earlier press was meant for what was there before.
const SETTLING_MS = { key: 100, pointer: 300 };
const BY_CHARACTER = {
  k: "keep",
  a: "accept",
  c: "pick",
  d: "drop",
  s: "skip",
  u: "undo",
  r: "clear",
  t: "alike",
  o: "only",
  y: "confirm",
  x: "select-page",
  n: "next",
  p: "previous",
  "/": "search",
  "?": "help",
  "[": "screen-before",
  "]": "screen-after",
};
const BY_NAME = { Escape: "escape", Enter: "enter", " ": "space" };
const PUNCTUATION = { Slash: "/", BracketLeft: "[", BracketRight: "]" };
const DECIDING = new Set(
  "keep accept drop skip clear choose option confirm save-tags take-back".split(" "),
);
const CONTROLS = "a, button, [data-command]";
const HARMLESS_TWICE = new Set(["next", "previous"]);

const layers = []; // the commands of the page, of its screen, and of any open dialog
let changedAt = 0;
let pressedAt = 0;
let isPressed = false;

export function setCommands(ofPage, ofScreen) {
  for (const dialog of document.querySelectorAll("dialog[open]")) closeDialog(dialog);
  layers.splice(0, layers.length, ofPage, ofScreen);
  screenChanged();
}

// Call it whenever a key or a click would now hit something else than a moment ago.
export function screenChanged() {
  changedAt = performance.now();
}

// The browser drops a click if its control is drawn anew between the press and the release.
export async function clickFinished() {
  while (isPressed) await pause(20);
}

export function focusOn(target, { scrolls = false } = {}) {
  if (!$("dialog[open]") || target?.closest("dialog")) target?.focus({ preventScroll: !scrolls });
}

// Redraw part of the page, and keep the focus on what has the same id, or else on `fallback()`.
export function keepingFocus(redraw, fallback) {
  const had = document.activeElement;
  redraw();
  if (!had.isConnected)
    focusOn((had.id && $(`[id="${had.id}"]:enabled, a[id="${had.id}"]`)) || fallback());
}

export function openDialog(dialog, commands, focused) {
  layers[2] = { escape: () => closeDialog(dialog), ...commands };
  if (!dialog.open) dialog.showModal();
  focusOn(focused);
  screenChanged();
}

export function closeDialog(dialog) {
  dialog.close();
  screenChanged();
  layers[1]?.refocus?.();
}

// Returns whether there is such a command here.
function run(command, value, how, at) {
  const open = $("dialog[open]") ? [layers[2]] : [layers[1], layers[0]];
  const handler = open.find((layer) => layer?.[command])?.[command];
  if (!handler) return false;
  if (DECIDING.has(command) && at - changedAt < SETTLING_MS[how]) return true;
  return handler(value) !== false;
}

// A Latin letter counts as itself, wherever the layout puts it. Any other key counts by its place.
function characterOf({ key, code }) {
  const digit = /^Digit(\d)$/.exec(code)?.[1];
  if (/^[a-z\d/?[\]]$/i.test(key)) return key.toLowerCase();
  if (digit) return digit;
  if (/^[ -~]$/.test(key)) return "";
  return /^Key([A-Z])$/.exec(code)?.[1].toLowerCase() ?? PUNCTUATION[code] ?? "";
}

function commandOf(event) {
  const { key, target } = event;
  const isTyping = target.matches("input:not([type=checkbox]), select");
  const isOnControl = target.matches("button, a, summary");
  const character = characterOf(event);
  if (event.isComposing) return [];
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    return character === "z" && !event.shiftKey && !isTyping ? ["undo"] : [];
  }
  // Many keyboards type brackets with AltGr or Option.
  if (event.altKey && !["[", "]"].includes(key)) return [];
  if (key.startsWith("Arrow")) return isTyping && !target.closest("dialog") ? [] : ["arrow", key];
  if (key === "Escape" || (key === "Enter" && !isOnControl)) return [BY_NAME[key]];
  if (isTyping || key === "Enter") return [];
  if (key === " ") return isOnControl ? [] : ["space"];
  if (!$("#shortcuts").checked) return [];
  if (/^\d$/.test(character)) return ["choose", character];
  return [character === "x" && event.shiftKey ? "select-all" : BY_CHARACTER[character]];
}

addEventListener("keydown", (event) => {
  if (!(event.target instanceof Element)) return;
  const [command, value] = commandOf(event);
  const presses = event.key === "Enter" || (event.key === " " && event.target.matches("button"));
  // A key that is held down acts once. So does the key that opened a dialog, which must not type.
  const isStray = $("dialog[open]") && event.code === layers[2].openedBy;
  if (event.repeat && (presses || isStray || (command && command !== "arrow"))) {
    return event.preventDefault();
  }
  const hadDialog = Boolean($("dialog[open]"));
  if (command && run(command, value, "key", event.timeStamp)) event.preventDefault();
  if (!event.repeat && $("dialog[open]")) layers[2].openedBy = hadDialog ? null : event.code;
});

// A clicked button does not take the focus, where the next Space or Enter would press it again.
addEventListener("mousedown", (event) => {
  const isButton = event.target.closest("button[data-command], [role=option]");
  if (isButton || (event.detail > 1 && event.target.closest("[data-command]")))
    event.preventDefault();
});

addEventListener("pointerdown", (event) => {
  pressedAt = event.timeStamp;
  isPressed = event.button === 0 && Boolean(event.target.closest(CONTROLS));
});
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(end, () => (isPressed = false));
}

// Not on the window, where it would also take a click that a browser driver cancels and sends again.
document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest(CONTROLS);
    const { command, value } = control?.dataset ?? {};
    // The second click of a double click may hit what the first one brought there.
    if (event.detail > 1 && control && !HARMLESS_TWICE.has(command)) return event.preventDefault();
    if (!command) return;
    if (control.matches("a")) event.preventDefault();
    const [how, at] = event.detail ? ["pointer", pressedAt] : ["key", event.timeStamp];
    run(command, value, how, at);
  },
  { capture: true },
);

addEventListener("dblclick", (event) => {
  const card = event.target.closest("[data-command=toggle]");
  if (card && !event.target.matches("input")) run("open", card.dataset.value, "pointer", pressedAt);
});

$("#shortcuts").checked = recall("localStorage", "shortcuts", true);
$("#shortcuts").addEventListener("change", ({ target }) => {
  remember("localStorage", "shortcuts", target.checked);
});
