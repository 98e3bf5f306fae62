// History, Summary and Finish, which the server draws whole.

import { go } from "./address.js";
import { $, draw } from "./dom.js";
import { focusOn, keepingFocus, screenChanged } from "./input.js";
import { call, fetchView } from "./link.js";
import { admitsDecision, isSaving, undo } from "./outbox.js";
import { proposeSweep } from "./sweep.js";

const content = $("#content");
let wanted = null; // null while another screen is shown
let asked = 0;
let isWriting = false;

export const sheet = {
  selector: "#sheet",
  commands: {
    "take-back": (step) => admitsDecision() && undo(step),
    clear: (key) => key && admitsDecision() && proposeSweep({ action: "clear", keys: [key] }),
    renew: () => fetchView("renew"),
    refocus: () => focusOn($("h1", content)),
  },

  enter(name, params) {
    const number = Math.max(Number.parseInt(params.get("page"), 10) - 1 || 0, 0);
    wanted = { name, number, accept_flags: params.has("accept") };
    content.className = name;
    draw(content, "");
    scrollTo(0, 0);
    refresh();
  },

  leave() {
    wanted = null;
    asked += 1;
  },

  refresh,
  sent: refresh,
};

async function refresh() {
  if (!wanted || isWriting) return;
  const turn = ++asked;
  const answer = await fetchView("sheet", wanted);
  if (!answer || turn !== asked) return;
  const [isFirst, field, refusal] = [!content.firstChild, $("#name"), $("#refusal")];
  keepingFocus(
    () => {
      if (!draw(content, answer.html)) return;
      screenChanged();
      // What the person has typed stays.
      if (field && field.value !== field.defaultValue) $("#name")?.replaceWith(field.cloneNode());
      if (refusal) $("#refusal")?.replaceWith(refusal);
    },
    () => $("#done-title") ?? $("h1", content),
  );
  if (isFirst) sheet.commands.refocus();
}

content.addEventListener("change", ({ target }) => {
  if (target.id !== "accept") return;
  wanted.accept_flags = target.checked;
  go("finish", { accept: target.checked && "1" }, { quietly: true });
  refresh();
});

content.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { preview, accept } = event.target.dataset;
  // The figures above the form must be those of the tick as it is now.
  const isCurrent = Boolean(accept) === wanted.accept_flags && !isSaving();
  if (isWriting || !isCurrent) return;
  const [button, field, refusal] = [$("#write"), $("#name"), $("#refusal")];
  const text = button.textContent;
  [isWriting, button.textContent, refusal.textContent] = [true, "Writing…", ""];
  asked += 1;
  try {
    await call("copy", { name: field.value, accept_flags: Boolean(accept), preview });
    field.value = field.defaultValue;
    sheet.commands.refocus(); // or another Enter would write another copy
    scrollTo(0, 0);
  } catch (error) {
    refusal.textContent = error.message;
  }
  [isWriting, button.textContent] = [false, text];
  refresh();
});
