// Strings become text nodes, so nothing that a user has named is ever read as HTML.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null && child !== false && child !== ""));
  return made;
}

const button = (label, onclick) => element("button", { type: "button", onclick }, label);
const remark = (text) => (text ? element("p", { className: "muted" }, text) : null);

async function unpack(holder) {
  const bytes = Uint8Array.from(atob(holder.dataset.packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const tell = (root, selector, type, detail) =>
  root.querySelectorAll(selector).forEach((target) => target.dispatchEvent(new CustomEvent(type, { detail })));
const fileName = (title) => title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(-120).replace(/^-|-$/g, "");

function download(title, extension, content) {
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: `${fileName(title)}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

function whenNearlyVisible(target, act) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      act();
    },
    { root: target.closest("dialog"), rootMargin: "300px" },
  );
  observer.observe(target);
}
