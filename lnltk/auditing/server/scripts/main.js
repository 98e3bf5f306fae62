// The page's screens, and what they all share.

import { address, go } from "./address.js";
import { browse } from "./browse.js";
import { $, all, draw } from "./dom.js";
import { openDialog, setCommands } from "./input.js";
import { events, fetchView, poll, state } from "./link.js";
import { send, undo } from "./outbox.js";
import { sheet } from "./sheet.js";
import { single } from "./single.js";

const SCREENS = {
  check: single,
  flagged: single,
  browse,
  history: sheet,
  summary: sheet,
  finish: sheet,
  row: single,
};
const tabs = all(".bar nav a");
const source = document.title;
const commands = {
  help: () => openDialog($("#help"), {}, $("#help h2")),
  dismiss: () => ($("#notice").hidden = true),
  "screen-before": () => turn(-1),
  "screen-after": () => turn(1),
};
let screen = null;
let tab = tabs[2];

function show() {
  const { name, params } = address();
  if (!Object.hasOwn(SCREENS, name)) return location.replace("#check");
  const last = screen;
  screen = SCREENS[name];
  last?.leave(screen);
  tab = tabs.find((each) => each.hash === `#${name}`) ?? tab;
  for (const each of tabs) each.setAttribute("aria-current", each === tab ? "page" : "false");
  for (const each of Object.values(SCREENS)) $(each.selector).hidden = each !== screen;
  document.title = `${tab.textContent} · ${source}`;
  // Undo works only where its effect can be seen.
  const canUndo = !["summary", "finish"].includes(name);
  setCommands({ ...commands, ...(canUndo && { undo: () => undo() }) }, screen.commands);
  screen.enter(name, params, Boolean(last));
}

function turn(by) {
  go(tabs.at((tabs.indexOf(tab) + by) % tabs.length).hash.slice(1));
}

events.addEventListener("change", () => {
  draw($("#progress"), state.progress);
  draw($("#last"), state.last);
  screen?.refresh();
});
events.addEventListener("sent", ({ detail }) => screen?.sent(detail));
addEventListener("hashchange", show);

await fetchView("state");
show();
send();
poll();
