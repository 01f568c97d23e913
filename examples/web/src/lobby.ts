// Finding a match without the gate: dropping in, the list of matches, a private code, and the queue for duels.
// The server does all of it, as ../tickshard.toml allows. Each way ends in a seat, which `matches.ts` takes.
import type { Answer, Entry, Goal, ListedRoom, SceneClient } from '@tickshard/client';
import type { Captures } from './backend';
import type { Identity } from './identity';
import { find, make, toast, write } from './ui/page';

const ROOM_TYPE = 'flags';
const QUEUE = 'duel';
const LIST_EVERY_MS = 2000;

export class Lobby {
  readonly #scene: SceneClient;
  readonly #identity: Identity;
  readonly #menu = find<HTMLDialogElement>('lobby');
  /** When the server last told of the entry, whose times count on from then. */
  #toldMs = 0;
  #isListing = false;

  constructor(scene: SceneClient, identity: Identity) {
    this.#scene = scene;
    this.#identity = identity;
    find('play').onclick = () => this.#open();
    find('drop-in').onclick = () => this.#search({ dropIn: ROOM_TYPE });
    find('duel').onclick = () => this.#search({ queue: QUEUE });
    find('private').onclick = () => this.#search({ createPrivate: ROOM_TYPE });
    find('join').onsubmit = (event) => {
      event.preventDefault();
      void this.#search({ code: find<HTMLInputElement>('code').value });
    };
    find('cancel').onclick = () => tellIfRefused(scene.lobby.cancel());
    find('accept').onclick = () => {
      find<HTMLButtonElement>('accept').disabled = true;
      void tellIfRefused(scene.lobby.accept());
    };
    // The player does not walk while the menu has the keys.
    this.#menu.onkeydown = (event) => event.stopPropagation();

    scene.on('entryChanged', ({ entry }) => this.#follow(entry));
    scene.on('seated', () => {
      this.#menu.close();
      // The gate has been quicker than the queue. If this seat is the entry's own, the server refuses the cancel.
      if (isQueued(scene.entry)) void scene.lobby.cancel();
    });
    scene.on('closed', () => this.#menu.close());
    setInterval(() => this.#list(), LIST_EVERY_MS);
  }

  /** Shows the wait in the queue, and the code of a private match. */
  frame(nowMs: number): void {
    const { room, invitation } = this.#identity;
    find('invitation').hidden = !invitation || invitation.room !== room;
    write(find('invitation-code'), invitation?.code ?? '');

    const { entry } = this.#scene;
    find('queue').hidden = !isQueued(entry);
    find<HTMLButtonElement>('play').disabled = isQueued(entry);
    if (!entry) return;
    const [sinceMs, accept] = [nowMs - this.#toldMs, find<HTMLButtonElement>('accept')];
    accept.hidden = entry.acceptWithinMs === undefined;
    write(find('cancel'), accept.hidden ? 'Cancel' : 'Decline');
    const words =
      entry.acceptWithinMs === undefined
        ? `Looking for a rival, ${seconds(entry.waitedMs + sinceMs)}. Another tab can be one.`
        : `${accept.disabled ? 'Waiting for your rival' : 'A rival is found'}, ${seconds(entry.acceptWithinMs - sinceMs)}`;
    write(find('queue-text'), words);
  }

  #open(): void {
    write(find('lobby-trouble'), '');
    this.#menu.showModal();
    void this.#list();
  }

  async #search(goal: Goal): Promise<void> {
    write(find('lobby-trouble'), '');
    const { refused } = await this.#scene.lobby.search(goal);
    if (refused) this.#complain(`Not possible: ${refused.detail}.`);
  }

  #follow(entry: Entry): void {
    this.#toldMs = performance.now();
    if (entry.state !== 'accepting') find<HTMLButtonElement>('accept').disabled = false;
    if (isQueued(entry)) this.#menu.close();
    if (entry.code) this.#identity.invitation = { room: `${entry.room}`, code: entry.code };
    // A player who has cancelled needs no telling.
    const hasFailed = entry.state === 'expired' || (entry.state === 'cancelled' && !entry.queue);
    if (hasFailed) this.#complain(`No match: ${entry.why?.detail}.`);
  }

  #complain(text: string): void {
    if (this.#menu.open) write(find('lobby-trouble'), text);
    else toast(text, 'refusal');
  }

  /** The first page is enough for a demo. */
  async #list(): Promise<void> {
    if (!this.#menu.open || this.#isListing) return;
    this.#isListing = true;
    const { rooms, refused } = await this.#scene.lobby.listRooms(ROOM_TYPE);
    this.#isListing = false;
    const [list, rows] = [find('rooms'), rooms.map((room) => this.#rowOf(room))];
    // A row that is replaced would lose a click that has begun on it.
    const isSame = rows.map((row) => row.outerHTML).join('') === list.innerHTML;
    if (!refused && !isSame) list.replaceChildren(...rows);
  }

  #rowOf({ room, players, seats, locked, published }: ListedRoom): HTMLElement {
    // What the rules publish takes a moment to reach the list.
    const { captures } = (published ?? {}) as { captures?: Captures };
    const score = captures
      ? make('b', '', make('span', 'side0', 'Blue'), ` ${captures.join(' : ')} `, make('span', 'side1', 'Red'))
      : make('b', '', 'Starting');
    const row = make('button', '', score, make('small', '', `${players} of ${seats} players`));
    const onclick = () => this.#search({ room });
    return Object.assign(row, { value: `${room}`, disabled: locked || players >= seats, onclick });
  }
}

function isQueued(entry: Entry | undefined): boolean {
  return entry?.queue !== undefined && (entry.state === 'waiting' || entry.state === 'accepting');
}

async function tellIfRefused(asked: Promise<Answer>): Promise<void> {
  const { refused } = await asked;
  if (refused) toast(`Not possible: ${refused.detail}.`, 'refusal');
}

function seconds(ms: number): string {
  return `${Math.max(Math.round(ms / 1000), 0)} s`;
}
