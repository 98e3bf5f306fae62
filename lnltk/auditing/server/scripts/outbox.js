// Decisions on their way to the disk, in order. They outlast a reload and a restart of the server.
// Each step has a name, so the server takes it once however often it is sent.

import { $, all, audit, counted, pause, recall, remember } from "./dom.js";
import { call, events, isCurrent, isLinked, notify, Refusal, state } from "./link.js";

const RETRY_MS = 1000;
const STORED = location.pathname;
// `own` has this tab's steps, so that Undo takes back another tab's only after all of those.
const { waiting, own } = recall("sessionStorage", STORED, { waiting: [], own: [] });
let isSending = false;

export const unsavedKeys = () => waiting.flatMap(({ keys }) => keys);
export const isSaving = () => waiting.length > 0;

// Nothing is decided while it cannot be saved, or while an undo is about to change the screen.
export function admitsDecision() {
  if (!isLinked && !isSaving()) say("Not saved: the server does not answer.");
  return isLinked && !waiting.some(({ route }) => route === "undo");
}

// `keys` are of the rows that should not come up again meanwhile.
export function decide(route, order, keys = []) {
  const step = crypto.randomUUID();
  own.push(step);
  post({ route, body: { ...order, step, audit }, keys });
}

export function undo(step = latestStep()) {
  if (!isLinked) return void admitsDecision();
  if (!step) return say("Nothing to undo.");
  forget(step);
  post({ route: "undo", body: { step }, keys: [] });
}

export function say(text) {
  for (const line of all(".status")) line.textContent = text;
}

export async function send() {
  if (isSending) return;
  isSending = true;
  while (waiting.length) {
    const [{ route, body }] = waiting;
    const answer = await persistently(route, body);
    waiting.shift();
    if (!answer) forget(body.step);
    remember("sessionStorage", STORED, { waiting, own });
    if (!waiting.length) say(answer ? described(route, answer) : "Not saved.");
    events.dispatchEvent(new CustomEvent("sent", { detail: { route, answer } }));
  }
  isSending = false;
}

function post(item) {
  waiting.push(item);
  remember("sessionStorage", STORED, { waiting, own });
  say("Saving…");
  send();
}

function latestStep() {
  const sent = (step, route) => waiting.some((it) => it.body.step === step && route(it.route));
  const standing = (state?.undoable ?? []).filter((step) => !sent(step, (it) => it === "undo"));
  return own.findLast((step) => standing.includes(step) || sent(step, Boolean)) ?? standing[0];
}

function forget(step) {
  if (own.includes(step)) own.splice(own.indexOf(step), 1);
}

async function persistently(route, body) {
  for (;;) {
    try {
      return await call(route, body);
    } catch (error) {
      if (error instanceof Refusal) return notify(error.message);
      say(`Not saved yet: ${counted(waiting.length, "decision")}. Trying again…`);
      await pause(RETRY_MS);
    }
  }
}

function described(route, answer) {
  if (route === "undo") {
    return answer.rows ? `Undone: ${counted(answer.rows, "row")}.` : "Nothing to undo.";
  }
  const words = all(".words", $("#last")).map((each) =>
    each.textContent.replace(/\s+/g, " ").trim(),
  );
  return ["Saved.", ...words].join(" ");
}

addEventListener("beforeunload", (event) => isSaving() && isCurrent && event.preventDefault());
