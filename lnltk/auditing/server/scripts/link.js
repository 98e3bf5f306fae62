// The page's line to the server: calls, the queue of unsaved decisions, and what it says of them.

export const $ = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const events = new EventTarget();
export let state = null;

const RETRY_MS = 1000;
const steps = []; // what Undo takes back, newest last
let saving = Promise.resolve();
let unsaved = 0;
let noticesSeen = 0;
let isCutOff = false;

class Refusal extends Error {}

export async function call(name, asked = {}) {
  let response;
  try {
    response = await fetch(name, { method: "POST", body: JSON.stringify(asked) });
  } catch (error) {
    throw cutOff("The server does not answer. Start `lnltk review` again, and open its new address.");
  }
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (response.status === 409 || response.status === 422) throw new Refusal(answer.error);
  if (!response.ok) throw cutOff(answer.error);
  isCutOff = false;
  showState(answer.state);
  return answer;
}

export const isLinked = () => !isCutOff;
export const whenSaved = () => saving;

// Deciding stops while nothing can be saved, so that no work piles up to be lost.
// The line under the keys says so, or its last "Saved." would seem to answer this key.
export function admitDecision() {
  if (isCutOff && !unsaved) say(`Not saved. ${$("#trouble").textContent}`);
  return !isCutOff;
}

// `done` hears once the decision is on disk, or was refused.
export function decide(order, describe, done, undone) {
  const step = { number: null, undone };
  steps.push(step);
  save(async () => {
    const answer = await call("decide", order);
    step.number = answer.step;
    if (answer.refusals.length) notify(answer.refusals[0]);
    return answer.decided ? `Saved. ${describe(answer)}` : "Nothing was decided.";
  }, done);
}

export function undo() {
  const step = steps.pop();
  if (!step) return say("Nothing to undo.");
  save(async () => {
    const { undone } = await call("undo", { step: step.number ?? 0 });
    return `Undone: ${counted(undone, "decision")}.`;
  }, step.undone);
}

export function notify(text) {
  $("#notice span").textContent = text;
  $("#notice").hidden = false;
}

function save(work, done) {
  unsaved += 1;
  say("Saving…");
  saving = saving.then(async () => {
    const said = await persistently(work);
    unsaved -= 1;
    if (!unsaved) say(said);
    done();
  });
}

async function persistently(work) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (error instanceof Refusal) {
        notify(error.message);
        return "Not saved.";
      }
      say(`Not saved: ${counted(unsaved, "decision")}. Trying again…`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

function say(text) {
  for (const line of all(".saved")) line.textContent = text;
}

function cutOff(text) {
  isCutOff = true;
  showTrouble(text);
  return new Error(text);
}

function showTrouble(text) {
  $("#trouble").textContent = text ?? "";
  $("#trouble").hidden = !text;
}

function showState(next) {
  const last = state;
  state = next;
  // Another source has other classes.
  if (last && last.source !== next.source && !unsaved) return location.reload();
  if (last?.html !== next.html) $("#progress").innerHTML = next.html;
  $("#learning").hidden = !next.isLearning;
  showTrouble(next.trouble && `${next.trouble} Your decisions are safe, and go into the file once it can be written.`);
  if (next.notices.length > noticesSeen) notify(next.notices.at(-1));
  noticesSeen = next.notices.length;
  if (last && last.fit !== next.fit) events.dispatchEvent(new Event("refit"));
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
