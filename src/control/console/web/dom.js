// Building the page. All text goes in as text nodes, so nothing that a player wrote can become markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {'good' | 'warn' | 'bad' | 'faint'} Tone */
/** @typedef {{ parts: Node[], refresh: () => Promise<void>, periodMs?: number }} Page */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @param {string} selector */
function one(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Gives `parent` these children, and keeps the nodes that can stay, so that a refresh spoils no click or selection.
 * @param {Node} parent
 * @param {Child[]} children
 */
function fill(parent, ...children) {
  const [old, fresh] = [[...parent.childNodes], [...h('div', {}, ...children).childNodes]];
  for (const node of old.slice(fresh.length)) node.remove();
  for (const [index, node] of fresh.entries()) {
    const before = old[index];
    if (!before) parent.appendChild(node);
    else if (before.cloneNode().isEqualNode(node.cloneNode())) fill(before, ...node.childNodes);
    else before.replaceWith(node);
  }
}

/** @param {string} title @param {Child[]} children */
function card(title, ...children) {
  return h('section', { class: 'card' }, title && h('h2', {}, title), ...children);
}

/** @param {string[]} heads @param {Child[][]} rows @param {string} ifEmpty */
function table(heads, rows, ifEmpty) {
  if (rows.length === 0) return h('p', {}, ifEmpty);
  const head = h('tr', {}, ...heads.map((text) => h('th', {}, text)));
  const body = rows.map((cells) => h('tr', {}, ...cells.map((cell) => h('td', {}, cell))));
  return h('table', {}, h('thead', {}, head), h('tbody', {}, ...body));
}

/** Those with no value are left out. @param {Record<string, Child>} facts */
function facts(facts) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return h('dl', {}, ...known.flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));
}

/** @param {string} path @param {Child} text */
function link(path, text) {
  return h('a', { href: `#/${path}` }, text);
}

/** @param {string} word @param {Tone} tone */
function pill(word, tone) {
  return h('span', { class: `pill ${tone}` }, word.replaceAll('_', ' '));
}

/** A number that turns amber and then red. @param {string} text @param {number} value @param {number} warn @param {number} bad */
function graded(text, value, warn, bad) {
  return h('span', { class: value >= bad ? 'bad' : value >= warn ? 'warn' : '' }, text);
}

/** @param {number} share @param {string} text */
function gauge(share, text) {
  return h('span', {}, h('meter', { value: share, low: 0.7, high: 0.9, optimum: 0 }), text);
}

/**
 * A form that says in `note` that it is at work, and then what came of it. It cannot be sent twice at once.
 * @param {HTMLElement} note
 * @param {(data: Record<string, string>) => Promise<string>} act
 * @param {Child[]} fields
 */
function action(note, act, ...fields) {
  const form = h('form', { class: 'action' }, ...fields);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const data = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    const buttons = form.querySelectorAll('button');
    for (const button of buttons) button.disabled = true;
    fill(note, h('span', { class: 'faint' }, 'Waiting for the server…'));
    try {
      fill(note, await act(data));
    } catch (error) {
      const doubt = error instanceof Unanswered && ' It may or may not have done this.';
      fill(note, h('span', { class: 'bad' }, explain(error), doubt));
    }
    for (const button of buttons) button.disabled = false;
  };
  return form;
}

/** Sizes a canvas to its box, which clears it. @param {HTMLCanvasElement} canvas */
function easel(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px system-ui, sans-serif';
  return { pen, width, height };
}

/** @param {number} number */
function count(number) {
  return number.toLocaleString('en', { maximumFractionDigits: 2 });
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {number} bytesPerSecond */
function bitRate(bytesPerSecond) {
  return `${count(Math.round(bytesPerSecond / 12_500) / 10)} Mbit/s`;
}

/** @param {number} seconds */
function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
}

/** In the browser's time zone. @param {string | null} timestamp */
function moment(timestamp) {
  return timestamp && new Date(timestamp).toLocaleString('sv');
}
