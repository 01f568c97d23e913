// The chat log and its field.
import { find, hasTouch, make } from './page';

const LINES = 60;

/** Enter opens the field and sends it. What `say` could not send stays there. */
export function listenToChat(say: (text: string) => boolean): void {
  const field = find<HTMLInputElement>('say');
  field.placeholder = hasTouch ? 'Talk to those near you' : 'Press Enter to talk to those near you';
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape') field.blur();
    if (event.key !== 'Enter' || event.target !== document.body) return;
    event.preventDefault();
    field.focus();
  });
  find('chat').addEventListener('submit', (event) => {
    event.preventDefault();
    const text = field.value.trim();
    if (text && !say(text)) return;
    field.value = '';
    field.blur();
  });
}

/** With no speaker it is the game that speaks. */
export function log(text: string, speaker?: { name: string; colour: string }): void {
  const entry = make('p', speaker ? '' : 'notice', text);
  if (speaker) {
    const name = make('bdi', '', speaker.name);
    name.style.color = speaker.colour;
    entry.prepend(name, ' ');
  }
  const lines = find('log');
  lines.append(entry);
  if (lines.childElementCount > LINES) lines.firstElementChild?.remove();
  lines.scrollTop = lines.scrollHeight;
}
