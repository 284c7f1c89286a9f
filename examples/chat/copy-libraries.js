// `npm ci` runs this. The app then serves its libraries itself, and needs neither Node nor a CDN.

import { cpSync } from "node:fs";

const FILES = {
  "markdown-it.js": "markdown-it/dist/browser/markdown-it.esm.min.mjs",
  "highlight.js": "@highlightjs/cdn-assets/es/highlight.min.js",
  "highlight-light.css": "@highlightjs/cdn-assets/styles/github.min.css",
  "highlight-dark.css": "@highlightjs/cdn-assets/styles/github-dark.min.css",
  "eventsource-parser.js": "eventsource-parser/dist/index.js",
};

for (const [name, source] of Object.entries(FILES)) {
  cpSync(`node_modules/${source}`, `static/vendor/${name}`);
}
