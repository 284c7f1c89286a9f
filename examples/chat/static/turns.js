// Draws a conversation's turns. All text but an answer's Markdown enters the page as text nodes.

import { button, element, updateChildren } from "./dom.js";
import { showMarkdown } from "./markdown.js";

const ENDINGS = {
  incomplete: "The answer was cut short.",
  stopped: "Stopped.",
  interrupted: "The answer was interrupted.",
};

/** Show `turns` in `log`. `actions` has the functions `regenerate`, `resume` and `decide`. */
export function showTurns(log, turns, actions) {
  const rows = turns.flatMap((turn, index) => [...rowsOf(turn, index === turns.length - 1)]);
  updateChildren(log, rows, ([kind, data], old) => DRAW[kind](data, { old, actions }));
}

function* rowsOf({ status, messages, calls, pending }, isLast) {
  const answers = messages.filter(({ role }) => role === "assistant");
  const undecided = isLast ? pending.filter((call) => call.needs_approval) : [];
  for (const message of messages) if (message.role === "user") yield ["question", message];
  for (const call of calls) if (call.state !== "waiting") yield ["note", describeCall(call)];
  for (const answer of answers) yield ["answer", answer];
  if (status === "completed" && !answers.length) yield ["note", "The model gave no answer."];
  if (ENDINGS[status]) yield ["note", ENDINGS[status]];
  if (undecided.length) yield ["approval", undecided];
  else if (isLast && status !== "running") yield ["retry", status];
}

function describeCall({ name, state, is_error }) {
  if (state === "declined") return `Declined ${name}`;
  if (state === "started") return `Called ${name}`;
  return is_error ? `${name} failed` : `Used ${name}`;
}

const DRAW = {
  note: (text) => element("p", { className: "note" }, text),

  question({ text, files }) {
    // The server adds each attached text file to the message, under such a line.
    const [typed, ...attached] = text.split(/\n\nAttached file (?=.+:\n)/);
    const folded = attached.map((each) => {
      const [, name, content] = each.match(/^(.+):\n?([^]*)$/);
      return element("details", {}, element("summary", {}, name), element("p", {}, content));
    });
    const paragraph = typed && element("p", {}, typed);
    return element("article", { className: "user" }, paragraph, ...folded, ...files.map(drawFile));
  },

  answer({ text, citations = [], search_suggestions, files = [] }, { old }) {
    // A growing answer keeps its element, so that only its last block is drawn again.
    const article = old?.matches(".assistant")
      ? old
      : element("article", { className: "assistant" }, element("div", { className: "markdown" }), element("div"));
    const { footnotes, sources } = numberSources(citations);
    showMarkdown(article.firstChild, text, footnotes);
    article.lastChild.replaceChildren(...files.map(drawFile));
    if (sources.length) article.lastChild.append(drawSources(sources));
    if (search_suggestions) article.lastChild.append(drawSuggestions(search_suggestions));
    return article;
  },

  approval(calls, { actions }) {
    const ids = calls.map(({ id }) => id);
    const all = calls.length > 1 ? " all" : "";
    const approve = button(`Approve${all}`, () => actions.decide({ approve: ids }), "primary");
    const decline = button(`Decline${all}`, () => actions.decide({ decline: ids }));
    const buttons = element("div", { className: "actions" }, approve, decline);
    return element("section", { className: "approval" }, ...calls.flatMap(drawRequest), buttons);
  },

  retry(status, { actions }) {
    const isUnfinished = status === "interrupted" || status === "paused";
    const retry = isUnfinished ? button("Try again", actions.resume) : button("Regenerate", actions.regenerate);
    return element("div", { className: "actions" }, retry);
  },
};

function drawRequest({ name, arguments: values = {} }) {
  const rows = Object.entries(values).flatMap(([key, value]) => [
    element("dt", {}, key),
    element("dd", { dir: "auto" }, typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  return [element("p", {}, "Allow ", element("code", {}, name), "?"), element("dl", {}, ...rows)];
}

function drawFile({ kind, mime_type, url, name = mime_type }) {
  if (!url) return element("span", { className: "file" }, name);
  if (kind === "image") return element("img", { src: url, alt: `Image (${mime_type})` });
  if (kind === "audio" || kind === "video") return element(kind, { src: url, controls: true });
  return element("a", { className: "file", href: url, target: "_blank" }, `File (${mime_type})`);
}

function numberSources(citations) {
  const sources = new Map();
  const footnotes = new Map();
  for (const { url, title, end } of citations.toSorted((a, b) => a.end - b.end)) {
    const key = url ?? title;
    if (!key) continue;
    if (!sources.has(key)) sources.set(key, { url, title, number: sources.size + 1 });
    const { number } = sources.get(key);
    footnotes.set(`${end} ${number}`, { end, number });
  }
  return { footnotes: [...footnotes.values()], sources: [...sources.values()] };
}

function drawSources(sources) {
  const link = (href, label) => element("a", { href, target: "_blank", rel: "noreferrer" }, label);
  const items = sources.map(({ url, title }) => element("li", {}, url ? link(url, title || url) : title));
  return element("ol", { className: "sources" }, ...items);
}

// Google's terms ask for this HTML unaltered. In the sandbox, it can only open its links.
function drawSuggestions(html) {
  // The page cannot measure what is inside the sandbox. Each search brings one row.
  const rows = html.match(/class="container"/g)?.length ?? 1;
  return element("iframe", {
    height: 48 * rows + 6,
    title: "Google Search Suggestions",
    sandbox: "allow-popups allow-popups-to-escape-sandbox",
    srcdoc: `<!doctype html><base target="_blank"><meta name="color-scheme" content="light dark">
      <body style="margin: 2px">${html}`,
  });
}
