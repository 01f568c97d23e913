// A player's part in the frames that it has taken: the fate of its inputs, and what it hosts.
import type { Actor, Input, Skip } from '../wire/inputs.js';
import type { Frame, LockstepEvents } from './types.js';

type Skipped = LockstepEvents['inputSkipped'];

export class Part {
  readonly seat: number;
  sent = 0;
  /** This client's inputs whose fate is known. */
  settled = 0;
  /** How many of the seat's entries earlier links sent, and how many of those have passed. */
  earlier = 0;
  #passed = 0;
  /** A newcomer runs frames from before its seat was added, and has no character in those. */
  #exists = false;
  readonly #characters: Set<number>;
  readonly #groups = new Set<number>();

  constructor(seat: number) {
    this.seat = seat;
    this.#characters = new Set([seat]);
  }

  get away(): boolean {
    return !this.#characters.has(this.seat);
  }

  hosts({ seat, monster }: Actor, monsterGroups: number): boolean {
    if (!this.#exists) return false;
    return seat === undefined ? this.#groups.has(monster % monsterGroups) : this.#characters.has(seat);
  }

  /** Follows a frame that the game takes, and returns which of this client's inputs it skipped. */
  follow(frame: Frame, entries: (Input | Skip)[]): Skipped[] {
    for (const event of frame.events) {
      if (event.type === 'start') this.#exists = this.seat < event.loadouts.length;
      else if (event.type === 'seated') this.#exists ||= event.seat === this.seat;
      else if (event.type === 'characterHost') this.#note(this.#characters, event.seat, event.host);
      else if (event.type === 'monsterHost') this.#note(this.#groups, event.group, event.host);
    }
    const skipped = [];
    for (const entry of entries) {
      if (entry.sender !== this.seat) continue;
      if (this.#passed < this.earlier) this.#passed++;
      else if ('skipped' in entry) skipped.push({ input: this.settled++, why: entry.skipped });
      else this.settled++;
    }
    return skipped;
  }

  #note(hosted: Set<number>, subject: number, host: number | undefined): void {
    if (host === this.seat) hosted.add(subject);
    else hosted.delete(subject);
  }
}
