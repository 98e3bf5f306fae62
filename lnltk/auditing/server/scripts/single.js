// One row at a time. The next ones are fetched ahead, so that a key press waits for nothing.

import { go } from "./address.js";
import { $, all, classes, element, isTags, number } from "./dom.js";
import { focusOn, screenChanged } from "./input.js";
import { fetchView, state } from "./link.js";
import { admitsDecision, decide, isSaving, say, unsavedKeys } from "./outbox.js";
import { pickClass } from "./picker.js";

const TASKS = {
  check: isTags ? "Are these tags right?" : "Which class is right?",
  flagged: "Probably wrong",
  row: "One row",
};
let name = null; // of the queue; null while another screen is shown
let shown = null; // it stays as it was read until it is decided, whatever the server says
let ahead = [];
let first = ""; // the key of a row that was asked for by name, until it is shown
let total = null;
let canGoBack = false;
let turn = 0; // an answer to an earlier turn is out of date
let fetching = null;

export const single = {
  selector: "#single",
  commands: {
    keep: () => shown?.label && answer("keep"),
    accept: () => shown?.offer && answer("accept", shown.offer),
    drop: () => answer("drop"),
    skip: () => name !== "row" && answer("skip"),
    choose(digit) {
      const button = $(`#choices [data-value="${digit}"]`);
      if (button) answer("relabel", [button.name]);
    },
    pick() {
      const row = shown;
      if (row && admitsDecision())
        pickClass(row, (label) => shown === row && answer("relabel", label));
    },
    alike: () => toggleDuplicates("alike"),
    only: () => toggleDuplicates("only"),
    back: leaveRow,
    escape: () => name === "row" && leaveRow(),
    refocus: () => focusOn($("#row .content")),
  },

  enter(queue, params, isFromThisPage) {
    [name, first, canGoBack] = [queue, params.get("key") ?? "", isFromThisPage];
    $("#task").textContent = TASKS[name];
    $("#leave").hidden = name !== "row";
    scrollTo(0, 0);
    restart();
  },

  leave() {
    [name, shown] = [null, null];
    turn += 1;
  },

  refresh,

  sent({ route, answer }) {
    if (route === "undo" && answer?.rows) {
      first = answer.key ?? shown?.key ?? "";
      restart();
    } else if (name === "row" && !shown && !first && total !== null && !isSaving()) leaveRow();
    else refresh();
  },
};

function answer(action, label = []) {
  const row = shown;
  if (!row || !admitsDecision()) return;
  const fate = $("[aria-pressed=true]", row.element)?.dataset.command;
  const isAnswer = action !== "skip" && action !== "drop";
  const duplicates = isAnswer && fate ? { alike: "alike", only: "drop" }[fate] : null;
  const keys = [row.key, ...(duplicates ? row.duplicates : [])];
  const { key, was, isAskedAgain } = row;
  decide("answer", { key, was, action, label, duplicates, is_reply: isAskedAgain }, keys);
  fetching?.unsaved.push(...keys);
  ahead = ahead.filter((each) => !keys.includes(each.key));
  show(ahead.shift() ?? null);
}

function toggleDuplicates(command) {
  for (const button of all("#row .together button")) {
    const isOn =
      button.dataset.command === command && button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", isOn);
    if (isOn) say(`${$("span", button).textContent}, once you choose this row's class.`);
  }
}

function leaveRow() {
  if (!name) return;
  if (canGoBack) history.back();
  else go("browse");
  single.leave();
}

function restart() {
  [ahead, total, fetching] = [[], null, null];
  turn += 1;
  show(null);
  refresh();
}

// One request at a time. Whatever happens meanwhile leads to one more.
async function refresh() {
  if (!name) return;
  if (fetching) {
    fetching.isStale = true;
    return;
  }
  const request = { turn, unsaved: unsavedKeys(), known: [shown, ...ahead].filter(Boolean) };
  const have = Object.fromEntries(request.known.map(({ key, stamp }) => [key, stamp]));
  fetching = request;
  const answer = await fetchView("queue", { name, first, have });
  if (request.turn !== turn) return;
  fetching = null;
  if (answer) take(answer, request);
  if (request.isStale) refresh();
}

function take(answer, { unsaved, known }) {
  // The server may not have known yet of the rows that were decided around then.
  const passed = new Set([...unsaved, shown?.key]);
  ahead = answer.rows
    .filter(({ key }) => !passed.has(key))
    .map((row) => (row.html ? prepared(row) : known.find(({ key }) => key === row.key)));
  total = answer.total;
  if (!shown && ahead.length) {
    first = "";
    show(ahead.shift());
  }
  showPlace();
}

// Its images start to load now.
function prepared(row) {
  return { ...row, element: element("div", { innerHTML: row.html }).firstElementChild };
}

function show(row) {
  shown = row;
  $("#row").replaceChildren(...(row ? [row.element] : []));
  $("#row").hidden = !row;
  if (row) showChoices(row);
  const usable = { keep: row?.label, accept: row?.offer, skip: row && name !== "row", undo: true };
  for (const button of all("#choices button, #single .actions button")) {
    const { command } = button.dataset;
    button.disabled = !(command in usable ? usable[command] : row);
  }
  $("#single [data-command=accept]").hidden = name === "check" && !row?.offer;
  screenChanged();
  single.commands.refocus();
  showPlace();
}

// A few classes always have the same places and keys. Of many, the row's likeliest are offered.
function showChoices(row) {
  const offered = isTags ? [] : classes[0].digit ? classes : row.likely.map((at) => classes[at]);
  const buttons = offered.map(({ name, short, description, digit }, at) => {
    const key = digit || String(at + 1);
    const title = [name, description].filter(Boolean).join(": ");
    const button = element(
      "button",
      { type: "button", name, title },
      element("kbd", { ariaHidden: "true" }, key),
      element("bdi", {}, short),
      description && element("small", { dir: "auto" }, description),
    );
    Object.assign(button.dataset, { command: "choose", value: key });
    button.setAttribute("aria-keyshortcuts", key);
    button.classList.toggle("own", row.label?.length === 1 && row.label[0] === name);
    button.classList.toggle("offered", row.offer?.[0] === name);
    return button;
  });
  $("#choices").replaceChildren(...buttons);
}

function showPlace() {
  const isWaiting = total === null || isSaving() || (name !== "row" && total > 0);
  $("#nothing").hidden = Boolean(shown);
  for (const line of all("#nothing p"))
    line.hidden = line.dataset.when !== (isWaiting ? "waiting" : name);
  const { done, size, number: batch } = state?.batch ?? {};
  $("#batch").hidden = name !== "check" || !size;
  Object.assign($("#batch"), { max: size || 1, value: done ?? 0 });
  $("#place").textContent =
    {
      check: size ? `${number(done)} of ${number(size)} in batch ${batch}` : "",
      flagged: total === null ? "" : `${number(total)} left, apart from drawn rows`,
    }[name] ?? "";
}
