// Names reach the page only as text nodes and properties, never as HTML.
export const find = (selector) => document.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A screen reader repeats a status whenever it is set, so it is set only if it differs.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
