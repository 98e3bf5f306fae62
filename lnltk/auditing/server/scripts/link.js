// Calls to the server. Each answer carries the store's present state, which every screen follows.

import { $, audit, pause } from "./dom.js";
import { clickFinished } from "./input.js";

const [BUSY_POLL_MS, IDLE_POLL_MS] = [250, 1000];
const STOPPED = "The server does not answer. Start `lnltk review` again, and this tab will go on.";
const REPLACED = "Another review has taken this tab's place. Open the address that it printed.";

export const events = new EventTarget();
export class Refusal extends Error {}
export let state = null;
export let isLinked = true;
export let isCurrent = true; // false once a newer audit has other rows or classes

let isReplaced = false;
let noticesSeen = 0;

export async function call(name, asked = {}) {
  if (isReplaced) throw new Error(REPLACED);
  const request = { method: "POST", body: JSON.stringify(asked) };
  const response = await fetch(name, request).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.status === 409 || response?.status === 422) throw new Refusal(answer?.error);
  if (!response?.ok || !answer) {
    isLinked = false;
    isReplaced = response?.status === 403;
    const failure = response && !response.ok && `The server failed (${response.status}).`;
    showTrouble(isReplaced ? REPLACED : (answer?.error ?? (failure || STOPPED)));
    throw new Error($("#trouble").textContent);
  }
  await clickFinished();
  adopt(answer.state);
  return answer;
}

// For what is only looked at. Gives null if it fails, and the page has then said why.
export function fetchView(name, asked) {
  return call(name, asked).catch((error) => {
    if (error instanceof Refusal) notify(error.message);
    return null;
  });
}

export function notify(text) {
  $("#notice span").textContent = text;
  $("#notice").hidden = false;
}

export async function poll() {
  while (!isReplaced) {
    if (!document.hidden) await fetchView("state");
    await pause(state?.isLearning && isLinked ? BUSY_POLL_MS : IDLE_POLL_MS);
  }
}

function adopt(next) {
  const [last, wasLinked] = [state, isLinked];
  isLinked = true;
  isCurrent = next.audit === audit;
  if (!isCurrent) return location.reload();
  if (last?.run === next.run && next.version < last.version) return;
  state = next;
  const safe = "Your decisions are safe, and go into the file once it can be written.";
  showTrouble(next.trouble && `${next.trouble} ${safe}`);
  if (next.notices.length > (last?.run === next.run ? noticesSeen : 0)) notify(next.notices.at(-1));
  noticesSeen = next.notices.length;
  document.body.classList.toggle("learning", next.isLearning);
  if (last?.run !== next.run || last.version !== next.version || !wasLinked) {
    events.dispatchEvent(new Event("change"));
  }
}

function showTrouble(text) {
  if ($("#trouble").textContent !== (text ?? "")) $("#trouble").textContent = text ?? "";
  $("#trouble").hidden = !text;
}
