// Turns the records of a room's log into frames that wait to be run.
import type * as wire from '../generated/tickshard/v1/room.js';
import { MOST_HZ, seatIn } from '../room.js';
import { type Input, readInputs, type Skip } from '../wire/inputs.js';
import { agreementOf, presenceOf } from '../wire/names.js';
import type { Frame, FrameEvent } from './types.js';

const SEATS = 64;
/** With this much waiting, no more is asked for. Each frame counts as its record and so much more. */
const WAITING_BYTES = 1024 * 1024;
const FRAME_BYTES = 64;

/** Inputs wait packed, which takes a tenth of the memory. */
interface Waiting {
  seed: number;
  events: FrameEvent[];
  packed: Uint8Array;
  size: number;
}

export class Playback {
  readonly roster: wire.Roster;
  /** How many frames the game has been given. */
  taken = 0;
  readonly #waiting: Waiting[] = [];
  #waitingBytes = 0;
  readonly #loadouts: (Uint8Array | undefined)[];
  /** Gathered for the next frame. */
  #late: FrameEvent[] = [];

  constructor(roster: wire.Roster) {
    const { frameHz, checkEvery, seats } = roster;
    if (!frameHz || frameHz > MOST_HZ || !checkEvery || seats.length > SEATS) throw new Error('a roster is impossible');
    this.roster = roster;
    this.#loadouts = seats.map(() => undefined);
  }

  /** How many frames have been read, whether taken or waiting. */
  get frames(): number {
    return this.taken + this.#waiting.length;
  }

  get full(): boolean {
    return this.#waitingBytes >= WAITING_BYTES;
  }

  /** Whether the frame that was taken last is checked. */
  get checked(): boolean {
    return this.taken % this.roster.checkEvery === 0;
  }

  /** The game's time after so many frames. */
  timeUs(frames: number): number {
    return Math.floor((frames * 1e6) / this.roster.frameHz);
  }

  addLoadout({ seat, payload }: wire.Loadout): void {
    seatIn(this.roster, seat);
    if (!this.frames) this.#loadouts[seat] = payload;
    else if (this.#late.push({ type: 'loadout', seat, payload }) > SEATS) throw new Error('too many loadouts came');
  }

  addFrame(frame: wire.Frame, size: number): void {
    for (const entry of readInputs(frame.inputs)) {
      seatIn(this.roster, entry.sender);
      if ('actor' in entry) seatIn(this.roster, entry.actor.seat ?? 0);
    }
    const events: FrameEvent[] = this.frames ? this.#late : [{ type: 'start', loadouts: this.#loadouts }];
    this.#late = [];
    for (const { body } of frame.events) if (body) events.push(this.#eventOf(body));
    this.#waiting.push({ seed: frame.seed, events, packed: frame.inputs, size });
    this.#waitingBytes += FRAME_BYTES + size;
  }

  /** The next frame, and all its entries, the skipped among them. */
  take(): { frame: Frame; entries: (Input | Skip)[] } | undefined {
    const next = this.#waiting.shift();
    if (!next) return undefined;
    this.#waitingBytes -= FRAME_BYTES + next.size;
    const index = ++this.taken;
    const timeUs = this.timeUs(index);
    const stepUs = timeUs - this.timeUs(index - 1);
    const entries = readInputs(next.packed);
    const inputs = entries.filter((entry) => 'actor' in entry);
    const { seed, events } = next;
    return { frame: { index, stepUs, timeUs, seed, checked: this.checked, events, inputs }, entries };
  }

  #eventOf({ $case, value }: NonNullable<wire.FrameEvent['body']>): FrameEvent {
    const known = (seat: number) => seatIn(this.roster, seat);
    if ($case === 'presence') return { type: $case, seat: known(value.seat), presence: presenceOf(value.presence) };
    if ($case === 'verdict') {
      const { agreement, result, dissenters, unstored } = value;
      return {
        type: $case,
        agreement: agreementOf(agreement),
        result,
        dissenters: dissenters.map(known),
        stored: !unstored,
      };
    }
    const host = value.host === undefined ? undefined : known(value.host);
    if ($case === 'characterHost') return { type: $case, seat: known(value.subject), host };
    if (value.subject >= this.roster.monsterGroups) throw new Error(`there is no monster group ${value.subject}`);
    return { type: $case, group: value.subject, host };
  }
}
