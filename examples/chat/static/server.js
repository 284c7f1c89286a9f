// Requests to the app's server. Every failure is an Error whose message a visitor can read.

import { createParser } from "./vendor/eventsource-parser.js";

// The server sends a heartbeat every 15 seconds, so a longer silence means a dead connection.
const SILENCE_MS = 45_000;

export class Unreachable extends Error {
  message = "The server cannot be reached.";
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Unreachable();
}

export async function request(path, options = {}) {
  // Flask checks the first header, and Django the second. Another tab may have replaced the
  // cookie, so it is read for each request.
  const headers = {
    "X-Requested-With": "fetch",
    "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "",
  };
  const response = await fetch(path, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  if (message) throw new Error(message);
  // These come from a proxy or the framework, and not from a view.
  if (response.status >= 502) throw new Unreachable();
  if (response.status === 413) throw new Error("The message is too large.");
  throw new Error(`The server refused the request (${response.status}). Try reloading the page.`);
}

export async function getJson(path, signal) {
  return (await request(path, { signal })).json().catch(unreachable);
}

/** Post a form. A field whose value is an array is repeated. */
export function post(path, fields = {}) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return request(path, { method: "POST", body });
}

/** Call `onEvent(name, data)` for each server-sent event, until the response ends. */
export async function readEvents(response, signal, onEvent) {
  const parser = createParser({ onEvent: ({ event, data }) => onEvent(event, JSON.parse(data)) });
  const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  for (;;) {
    const timer = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().catch(unreachable).finally(() => clearTimeout(timer));
    if (done) return;
    parser.feed(value);
  }
}
