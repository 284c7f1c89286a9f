// An answer's Markdown. This is the only place where a model's text becomes HTML.

import { button, element, updateChildren } from "./dom.js";
import hljs from "./vendor/highlight.js";
import MarkdownIt from "./vendor/markdown-it.js";

// HTML in the text is escaped. Images are off, because a web page or a file that the model has
// read can tell it to put the conversation in an image's address, which the browser would fetch.
const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true }).disable("image");
markdown.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

// A footnote's number passes through Markdown between these two rare punctuation marks.
const FOOTNOTE = /⸠(\d+)⸡/g;

/** Show `text` in `container`. Each footnote has a `number`, and the offset `end` where it goes. */
export function showMarkdown(container, text, footnotes = []) {
  const template = element("template", { innerHTML: toHtml(text, footnotes) });
  const draw = (block) => finishBlock(footnotes.length ? raiseFootnotes(block) : block);
  updateChildren(container, [...template.content.children], draw, (block) => block.outerHTML);
}

function toHtml(text, footnotes) {
  const plain = markdown.render(text);
  if (!footnotes.length) return plain;
  const render = (chosen) => markdown.render(chosen.reduceRight(insertFootnote, text));
  const keepsMarkup = (html) => html.replace(FOOTNOTE, "") === plain;
  const html = render(footnotes);
  // A number in the wrong place, such as after a code fence, would change what the text means.
  return keepsMarkup(html) ? html : render(footnotes.filter((one) => keepsMarkup(render([one]))));
}

function insertFootnote(text, { end, number }) {
  return `${text.slice(0, end)}⸠${number}⸡${text.slice(end)}`;
}

function raiseFootnotes(block) {
  for (const parent of [block, ...block.querySelectorAll("*")]) {
    for (const node of [...parent.childNodes].filter((each) => each instanceof Text)) {
      const raise = (number) => (parent.closest("code") ? "" : element("sup", {}, `[${number}]`));
      const pieces = node.data.split(FOOTNOTE);
      node.replaceWith(...pieces.map((piece, index) => (index % 2 ? raise(piece) : piece)));
    }
  }
  return block;
}

function finishBlock(block) {
  // Each block takes its direction from its own words, but code always runs left to right.
  const wrapper = element("div", { dir: "auto" }, block);
  for (const code of wrapper.querySelectorAll("code")) code.dir = "ltr";
  for (const link of wrapper.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noreferrer" });
  }
  for (const pre of wrapper.querySelectorAll("pre")) finishCode(pre);
  return wrapper;
}

function finishCode(pre) {
  const code = pre.firstElementChild;
  const source = code.textContent;
  const language = code.className.replace("language-", "");
  if (hljs.getLanguage(language)) code.innerHTML = hljs.highlight(source, { language }).value;
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(source);
    copy.textContent = "Copied";
  });
  // Browsers offer the clipboard only over HTTPS and on localhost.
  const caption = element("figcaption", {}, element("span", {}, language), navigator.clipboard && copy);
  const figure = element("figure", { dir: "ltr" }, caption);
  pre.replaceWith(figure);
  figure.append(pre);
}
