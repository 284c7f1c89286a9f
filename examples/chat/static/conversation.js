// One conversation's state. The server has the truth, so a reload, a second tab and a broken
// connection all recover in the same way: read the history, and follow the turn that is running.

import { Unreachable, getJson, post, readEvents, request } from "./server.js";

const RECONNECT_MS = 1000;

export class Conversation {
  /** The turns in the server's format, or null until they are loaded. */
  turns = null;
  /** Why the visitor's last action failed, or "". */
  failure = "";
  /** Why the turns may be out of date, or "". */
  loadFailure = "";
  isSending = false;
  lastEventTime = Date.now();
  /** Why the running turn is held back: "retry", "rate_limit" or null. */
  waitingFor = null;

  #onChange;
  #requests = new AbortController();
  #isReading = false;
  /** The message that the next piece of text belongs to. A tool call ends it. */
  #draft = null;

  constructor(id, onChange) {
    this.id = id;
    this.path = `chats/${id}`;
    this.#onChange = onChange;
  }

  get isRunning() {
    return this.turns?.at(-1)?.status === "running";
  }

  get isBusy() {
    return !this.turns || this.isSending || this.isRunning;
  }

  /** Catch up with the server, unless its events are arriving already. */
  refresh() {
    if (!this.isSending && !this.#isReading) this.#follow(this.#restart());
  }

  /** Stop listening. The server goes on answering. */
  close() {
    this.#onChange = null;
    this.#requests.abort();
  }

  /** Each of these four resolves to whether the server accepted the request. */
  ask(text, files) {
    const question = { role: "user", text, files: files.map(({ name }) => ({ name })) };
    const turn = { messages: [question], calls: [] };
    return this.#send({ message: text, files }, [...this.turns, turn]);
  }

  regenerate() {
    const last = this.turns.at(-1);
    return this.#send({ replace: last.id }, this.turns.with(-1, withoutAnswer(last)));
  }

  decide({ approve = [], decline = [] }) {
    return this.#send({ approve, decline }, this.turns);
  }

  resume() {
    return this.#send({ resume: 1 }, this.turns);
  }

  async stop() {
    await post(`${this.path}/stop`);
  }

  async #send(fields, turns) {
    if (this.isBusy) return false;
    const signal = this.#restart();
    this.#update({ isSending: true, failure: "" });
    // Opening another conversation must not cancel an upload, so this request has no signal.
    const response = await post(`${this.path}/send`, fields).catch((error) => {
      this.failure = error instanceof Unreachable ? `${error.message} Try again.` : error.message;
    });
    if (response) this.turns = turns.with(-1, { ...turns.at(-1), status: "running", pending: [] });
    this.#update({ isSending: false, lastEventTime: Date.now() });
    this.#follow(signal, response);
    return Boolean(response);
  }

  #restart() {
    this.#requests.abort();
    this.#requests = new AbortController();
    return this.#requests.signal;
  }

  /** Read `response` if there is one, and then whatever else is running. */
  async #follow(signal, response = null) {
    while (!signal.aborted) {
      try {
        if (response) await this.#read(response, signal);
        const { turns } = await getJson(`${this.path}/history`, signal);
        const isRunning = turns.at(-1)?.status === "running";
        const stream = `${this.path}/stream?turn=${turns.at(-1)?.id}`;
        response = isRunning ? await request(stream, { signal }) : null;
        // The stream repeats the turn from its beginning. With 204, it has just been removed.
        if (response?.status === 204) response = null;
        if (response) turns.push(withoutAnswer(turns.pop()));
        this.#update({ turns, loadFailure: "" });
        if (!isRunning) return;
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Unreachable)) return this.#update({ loadFailure: error.message });
        response = null;
        this.#update({ loadFailure: `${error.message} Reconnecting…` });
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }
    response?.body.cancel();
  }

  async #read(response, signal) {
    let hasEnded = false;
    this.#draft = this.waitingFor = null;
    this.#isReading = true;
    try {
      await readEvents(response, signal, (name, data) => {
        hasEnded = name === "done" || name === "error";
        if (hasEnded) this.#isReading = false;
        this.#apply(name, data);
        this.#update({ lastEventTime: Date.now() });
      });
    } finally {
      if (!signal.aborted) this.#isReading = false;
    }
    if (!hasEnded) throw new Unreachable();
  }

  #apply(name, data) {
    const turn = this.turns.at(-1);
    if (name === "text") {
      if (!this.#draft) turn.messages.push((this.#draft = { role: "assistant", text: "" }));
      this.#draft.text += data.text;
    } else if (name === "reask" && this.#draft) {
      this.#draft.text = "";
    } else if (name === "waiting") {
      this.waitingFor = data.reason;
    } else if (name === "tool_call") {
      this.#draft = null;
      turn.calls.push({ ...data, state: "started" });
    } else if (name === "tool_result") {
      const call = turn.calls.findLast(({ id }) => id === data.id);
      if (call) Object.assign(call, data, { state: "done" });
    } else if (name === "done" && data.turn) {
      this.turns = this.turns.with(-1, data.turn);
    } else if (name === "error") {
      this.failure = data.message;
    }
  }

  #update(changes) {
    Object.assign(this, changes);
    this.#onChange?.();
  }
}

function withoutAnswer(turn) {
  return { ...turn, messages: turn.messages.filter(({ role }) => role === "user"), calls: [] };
}
