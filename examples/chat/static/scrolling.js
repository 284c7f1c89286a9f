// Keeps the end of the log in view as text and images arrive, unless the visitor has scrolled up.

const main = document.querySelector("main");

let followsEnd = true;
let lastTop = 0;

export function scrollToEnd() {
  followsEnd = true;
  main.scrollTop = main.scrollHeight;
  lastTop = main.scrollTop;
}

main.onscroll = () => {
  const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 10;
  followsEnd = isAtEnd || (followsEnd && main.scrollTop >= lastTop);
  lastTop = main.scrollTop;
};

const sizes = new ResizeObserver(() => followsEnd && scrollToEnd());
for (const each of [main, ...main.children]) sizes.observe(each);
