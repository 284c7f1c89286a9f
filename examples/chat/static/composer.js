// The message box and its attachments.

import { button, element } from "./dom.js";

const [form, input, picker, attach, attachments] = [
  "form", "textarea", "#files", "#attach", "#attachments",
].map((selector) => document.querySelector(selector));
const maxCharacters = Number(form.dataset.maxCharacters);
const maxBytes = Number(form.dataset.maxBytes);

let files = [];

/** Return why the message cannot be sent, or "". Nothing is ever cut to fit. */
export function problem() {
  const length = input.value.length > maxCharacters ? [...input.value.trim()].length : 0;
  if (length > maxCharacters) {
    const [has, limit] = [length, maxCharacters].map((count) => count.toLocaleString("en"));
    return `The message has ${has} characters, and the limit is ${limit}. Shorten it to send it.`;
  }
  if (files.reduce((sum, { size }) => sum + size, 0) > maxBytes) {
    return `The files of one message may have ${maxBytes / 1e6} MB together.`;
  }
  return "";
}

/** `send(text, files)` resolves to whether the server has the message. Until then, it stays here. */
export function setUp({ send, onChange }) {
  function setFiles(chosen) {
    files = chosen;
    const items = files.map((file) => {
      const remove = button(`${file.name} ×`, () => setFiles(files.filter((each) => each !== file)));
      remove.ariaLabel = `Remove ${file.name}`;
      return element("li", {}, remove);
    });
    attachments.replaceChildren(...items);
    onChange();
  }

  function takeFiles(event, given) {
    if (!given.length) return;
    event.preventDefault();
    setFiles([...files, ...given]);
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [text, sent] = [input.value.trim(), files];
    if (input.readOnly || problem() || !(text || sent.length)) return;
    input.readOnly = true;
    if (await send(text, sent)) {
      input.value = "";
      setFiles(files.filter((file) => !sent.includes(file)));
    }
    input.readOnly = false;
    input.focus();
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  };
  input.oninput = onChange;
  // A word processor copies a picture of the text along with it.
  input.onpaste = (event) => {
    if (!event.clipboardData.getData("text")) takeFiles(event, event.clipboardData.files);
  };
  document.ondragover = (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  };
  document.ondrop = (event) => takeFiles(event, event.dataTransfer.files);
  attach.onclick = () => picker.click();
  picker.onchange = (event) => {
    takeFiles(event, picker.files);
    picker.value = "";
  };
}
