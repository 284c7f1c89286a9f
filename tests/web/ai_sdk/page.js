// Drives the class behind useChat. Each line of input is an expression, whose value is printed.
import { createInterface } from "node:readline";

const [version, url] = process.argv.slice(2);
const ai = await import(`ai-${version}`);

class Chat extends ai.AbstractChat {}

let chat;
let data;
let toolCalls = [];

async function load() {
  const { messages, running } = await (await fetch(`${url}history`)).json();
  if (messages.length) await ai.validateUIMessages({ messages });
  const state = {
    status: "ready",
    messages,
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
    snapshot: (value) => structuredClone(value),
  };
  chat = new Chat({
    state,
    transport: new ai.DefaultChatTransport({
      api: `${url}send`,
      prepareReconnectToStreamRequest: () => ({ api: `${url}stream?turn=${running ?? ""}` }),
    }),
    onData: (part) => (data = part.data),
    onToolCall: ({ toolCall }) => void toolCalls.push(toolCall.toolName),
    sendAutomaticallyWhen: (options) =>
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(options) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls(options),
  });
}

async function until(condition) {
  while (!condition() && !chat.error) await new Promise((wake) => setTimeout(wake, 10));
}

const shows = (text) => until(() => chat.lastMessage?.parts.some((part) => part.text === text));
const answered = (text) => shows(text).then(() => until(() => chat.status === "ready"));

await load();
for await (const line of createInterface({ input: process.stdin })) {
  await eval(line);
  console.log(JSON.stringify({ messages: chat.messages, error: chat.error?.message, toolCalls }));
}
process.exit();
