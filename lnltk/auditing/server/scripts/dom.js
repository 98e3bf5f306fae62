// Small helpers, and what the server wrote into the page.

export const $ = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const { classes, isTags, audit } = JSON.parse($("#setup").textContent);

const drawn = new WeakMap();

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Show HTML from the server, which has escaped all text in it. Returns whether anything changed.
export function draw(holder, html) {
  if (drawn.get(holder) === html) return false;
  drawn.set(holder, html);
  holder.innerHTML = html;
  return true;
}

// Storage can be switched off, and the page works without it.
export function recall(storage, name, otherwise) {
  try {
    return JSON.parse(window[storage].getItem(name)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(storage, name, value) {
  try {
    window[storage].setItem(name, JSON.stringify(value));
  } catch {}
}
