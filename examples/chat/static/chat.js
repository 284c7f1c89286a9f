// The page: it joins the open conversation to the log, the message box and the sidebar.

import * as composer from "./composer.js";
import { Conversation } from "./conversation.js";
import { scrollToEnd } from "./scrolling.js";
import { post } from "./server.js";
import * as sidebar from "./sidebar.js";
import { showTurns } from "./turns.js";

const $ = (selector) => document.querySelector(selector);
const otherTabs = new BroadcastChannel("chat");
const PATIENCE_SECONDS = 5;
const WAITS = {
  retry: "The model did not answer, and will be asked again.",
  rate_limit: "A rate limit is holding the request back.",
};

let conversation;
let wasRunning = false;
let frame = null;

// The address names the open conversation, so that a reload and the Back button find it again.
function open() {
  const named = location.hash.match(/^#(\w+)$/)?.[1];
  conversation?.close();
  conversation = new Conversation(named ?? newId(), changed);
  $("#log").replaceChildren();
  scrollToEnd();
  $("#sidebar").hidePopover();
  $("textarea").focus();
  catchUp();
  draw();
}

function newId() {
  return crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
}

function catchUp() {
  conversation.refresh();
  loadSidebar();
}

function loadSidebar(load = sidebar.load) {
  // If this fails, so does the conversation's own request, which reports the reason.
  load().then(changed, console.warn);
}

/** Wait for a change on the server, report its failure, and tell the other tabs. */
async function perform(change) {
  const asker = conversation;
  const result = await change.catch((error) => {
    asker.failure = error.message;
  });
  otherTabs.postMessage("changed");
  loadSidebar();
  changed();
  return result;
}

function changed() {
  if (wasRunning && !conversation.isRunning) loadSidebar();
  wasRunning = conversation.isRunning;
  frame ??= requestAnimationFrame(draw);
}

const actions = {
  regenerate: () => perform(conversation.regenerate()),
  resume: () => perform(conversation.resume()),
  decide: (decision) => perform(conversation.decide(decision)),
};

function draw() {
  frame = null;
  const title = sidebar.titleOf(conversation.id) || "Chat with Gemini";
  showTurns($("#log"), conversation.turns ?? [], actions);
  sidebar.show(conversation.id);
  setText($("h1"), (document.title = title));
  setText($("#waiting"), waitingText());
  setText($("#notice"), composer.problem() || conversation.loadFailure || conversation.failure);
  $("#log").ariaBusy = conversation.isBusy;
  $("#send").disabled = conversation.isBusy || Boolean(composer.problem());
  $("#stop").hidden = !conversation.isRunning;
  $("#rename").hidden = $("#delete").hidden = !conversation.turns?.length;
}

// A screen reader announces an alert whenever it is written, even with the same words.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function waitingText() {
  if (!conversation.isRunning || conversation.loadFailure) return "";
  const seconds = Math.floor((Date.now() - conversation.lastEventTime) / 1000);
  const cause = WAITS[conversation.waitingFor];
  if (!cause && seconds < PATIENCE_SECONDS) return "Answering…";
  return `Waiting for ${seconds} s. ${cause ?? "The model is thinking or busy."} You can stop, or
    leave and come back for the answer.`;
}

composer.setUp({
  onChange: changed,
  send(text, files) {
    if (conversation.isBusy) return false;
    scrollToEnd();
    history.replaceState(null, "", `#${conversation.id}`);
    return perform(conversation.ask(text, files));
  },
});

$("#stop").onclick = () => perform(conversation.stop());
$("#older").onclick = () => loadSidebar(sidebar.loadOlder);
$("#rename").onclick = () => {
  const title = prompt("Title", $("h1").textContent);
  if (title !== null) perform(post(`${conversation.path}/rename`, { title }));
};
$("#delete").onclick = async () => {
  if (!confirm("Delete this conversation?")) return;
  if (await perform(post(`${conversation.path}/delete`))) location.replace("#");
};

// Tabs of this browser hear of a change at once. Another device catches up when it is looked at.
otherTabs.onmessage = window.onfocus = catchUp;
document.onvisibilitychange = () => document.hidden || catchUp();
window.onhashchange = open;
setInterval(() => conversation.isRunning && changed(), 1000);
open();
