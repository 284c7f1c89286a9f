// Whatever a visitor or the model wrote enters the page as a text node, never as HTML.

const [main, log, form, input, send, stop, clear] = [
  "main", "#log", "form", "textarea", "#send", "#stop", "#clear",
].map((selector) => document.querySelector(selector));
const csrfToken = document.querySelector("[name=csrf-token]").content;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function bubble({ role, text, citations = [], search_suggestions = "" }) {
  const paragraph = element("p", { dir: "auto" });
  const sources = element("ol");
  const numbers = new Map();
  let position = 0;
  for (const { url, title, end } of citations.toSorted((a, b) => a.end - b.end)) {
    const key = url ?? title;
    if (!key) continue;
    if (!numbers.has(key)) {
      numbers.set(key, numbers.size + 1);
      const link = { href: url, target: "_blank", rel: "noreferrer" };
      sources.append(element("li", {}, url ? element("a", link, title || url) : title));
    }
    paragraph.append(text.slice(position, end), element("sup", {}, `[${numbers.get(key)}]`));
    position = end;
  }
  paragraph.append(text.slice(position));
  const article = element("article", { className: role }, paragraph);
  if (numbers.size) article.append(sources);
  if (search_suggestions) article.append(suggestionsFrame(search_suggestions));
  return article;
}

// Google's terms ask for this HTML unaltered. In the sandbox, it can only open its links.
function suggestionsFrame(html) {
  // The page cannot measure what is inside the sandbox. Each search brings one row.
  const rows = html.match(/class="container"/g)?.length ?? 1;
  return element("iframe", {
    height: 48 * rows + 6,
    title: "Google Search Suggestions",
    sandbox: "allow-popups allow-popups-to-escape-sandbox",
    srcdoc: `<base target="_blank"><meta name="color-scheme" content="light dark">
      <body style="margin: 2px">${html}`,
  });
}

function note(text, className = "note") {
  return element("p", { className }, text);
}

async function request(path, options) {
  const response = await fetch(path, { ...options, headers: { "X-CSRFToken": csrfToken } });
  if (!response.ok) throw new Error(`The server refused the request (${response.status}).`);
  return response;
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const frames = (unread + chunk.value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      const [, name, data] = frame.match(/^event: (.+)\ndata: (.+)$/) ?? [];
      if (name) yield [name, JSON.parse(data)];
    }
  }
}

async function takeTurn(message, signal) {
  const waiting = () => log.appendChild(bubble({ role: "assistant", text: "" }));
  log.append(bubble({ role: "user", text: message }));
  let answer = waiting();
  main.scrollTop = main.scrollHeight;
  const body = new URLSearchParams({ message });
  try {
    for await (const [name, data] of events(await request("send", { method: "POST", body, signal }))) {
      const following = main.scrollHeight - main.scrollTop - main.clientHeight < 40;
      if (name === "error") throw new Error(data.message);
      if (name === "text") answer.firstChild.append(data.text);
      if (name === "tool_call") {
        if (answer.textContent) answer = waiting();
        answer.before(note(`Using ${data.name}`));
      }
      if (name === "done") {
        answer.replaceWith(data.text ? bubble(data) : note("The model gave no answer."));
        if (data.status === "incomplete") log.append(note("The answer was cut short."));
      }
      if (following) main.scrollTop = main.scrollHeight;
      if (name === "done") return;
    }
    throw new Error("The connection was lost.");
  } finally {
    if (!answer.textContent) answer.remove();
  }
}

async function whileBusy(work) {
  log.ariaBusy = send.disabled = clear.disabled = true;
  try {
    await work();
  } catch (error) {
    log.append(error.name === "AbortError" ? note("Stopped.") : note(error.message, "failure"));
    main.scrollTop = main.scrollHeight;
  }
  log.ariaBusy = send.disabled = clear.disabled = false;
  input.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  const message = input.value.trim();
  if (!message || send.disabled) return;
  whileBusy(async () => {
    const stopper = new AbortController();
    const earlier = log.children.length;
    stop.onclick = () => stopper.abort();
    [send.hidden, stop.hidden, input.value] = [true, false, ""];
    try {
      await takeTurn(message, stopper.signal);
    } catch (error) {
      // A turn is saved whole or not at all, so the message is ready to be sent again.
      for (const each of [...log.children].slice(earlier)) each.classList.add("unsaved");
      input.value ||= message;
      throw error;
    } finally {
      [send.hidden, stop.hidden] = [false, true];
    }
  });
};

input.onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    form.requestSubmit();
  }
};

clear.onclick = () =>
  whileBusy(async () => {
    await request("clear", { method: "POST" });
    log.replaceChildren();
  });

whileBusy(async () => {
  const { messages } = await (await request("history")).json();
  log.append(...messages.map(bubble));
  main.scrollTop = main.scrollHeight;
});
