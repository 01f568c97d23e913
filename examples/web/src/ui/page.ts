// The page round the canvas. All text goes in as text, and never as markup.

export function find<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found as Kind;
}

export function make(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** Cheap enough for every frame. */
export function write(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** A few words that fade by themselves. */
export function toast(text: string, tone: 'news' | 'refusal' = 'news'): void {
  find('toast').replaceChildren(make('p', tone, text));
}

/** What to do next. */
export function hint(text: string): void {
  write(find('hint'), text);
}

let lastAnswer = Promise.resolve();

/** Stops the game for a message with one answer. It waits its turn behind any that is on the screen. */
export function ask(title: string, text: string, answer: string): Promise<void> {
  lastAnswer = lastAnswer.then(() => {
    const dialog = find<HTMLDialogElement>('dialog');
    write(find('dialog-title'), title);
    write(find('dialog-text'), text);
    write(find('dialog-answer'), answer);
    dialog.showModal();
    // Not its button, which a key that was meant for the game would press.
    dialog.focus();
    return new Promise((resolve) => (dialog.onclose = () => resolve()));
  });
  return lastAnswer;
}

export const hasTouch = matchMedia('(pointer: coarse)').matches;
