// Turns the records of a room's log into frames that wait to be run.
import type * as wire from '../generated/tickshard/v1/room.js';
import { atMost } from '../limits.js';
import { MOST_HZ, seatIn, seatNewcomer } from '../room.js';
import { type Input, readInputs, type Skip } from '../wire/inputs.js';
import { agreementOf, presenceOf } from '../wire/names.js';
import { parseData } from './setup.js';
import type { Frame, FrameEvent, LockstepEvents, Pause } from './types.js';

const SEATS = 64;
/** With this much waiting, no more is asked for. Each frame counts as its record and so much more. */
const WAITING_BYTES = 1024 * 1024;
const FRAME_BYTES = 64;
/** This is a thousand newcomers with the largest data, which no room takes between two frames. */
const MOST_LATE_BYTES = 16 * 1024 * 1024;

/** Inputs wait packed, which takes a tenth of the memory. */
interface Waiting {
  seed: number;
  events: FrameEvent[];
  packed: Uint8Array;
  size: number;
  /** The last word on the pause that came between this frame and the next. */
  pause?: Pause;
}

export class Playback {
  readonly roster: wire.Roster;
  /** How many frames the game has been given. */
  taken = 0;
  /** How many pauses have ended, as of the last record. */
  endedPauses = 0;
  readonly #waiting: Waiting[] = [];
  #waitingBytes = 0;
  readonly #loadouts: (Uint8Array | undefined)[];
  /** The newcomers and loadouts that came after the start. They go into the next frame. */
  #late: FrameEvent[] = [];
  #lateBytes = 0;
  /** A pause that no frame waits before, and that the game has yet to hear of. */
  #duePause: Pause | undefined;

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

  addLoadout({ seat, payload }: wire.Loadout, size: number): void {
    seatIn(this.roster, seat);
    if (this.frames) this.#addLate({ type: 'loadout', seat, payload }, size);
    else this.#loadouts[seat] = payload;
  }

  addSeating(seating: wire.Seating, size: number): LockstepEvents['seated'] {
    const newcomer = { ...seatNewcomer(this.roster, seating, SEATS), data: parseData(seating.data) };
    if (this.frames) this.#addLate({ type: 'seated', ...newcomer, takesOver: seating.takesOver }, size);
    else this.#loadouts[newcomer.seat] = undefined;
    return newcomer;
  }

  addPause({ ended, ...pause }: wire.Pause): void {
    atMost('the number of voters', pause.voters.length, SEATS);
    for (const voter of pause.voters) seatIn(this.roster, voter);
    this.endedPauses = ended;
    const last = this.#waiting.at(-1);
    if (last) last.pause = pause;
    else this.#duePause = pause;
  }

  addFrame(frame: wire.Frame, recordSize: number): void {
    for (const entry of readInputs(frame.inputs)) {
      seatIn(this.roster, entry.sender);
      if ('actor' in entry) seatIn(this.roster, entry.actor.seat ?? 0);
    }
    const events: FrameEvent[] = this.frames ? this.#late : [{ type: 'start', loadouts: this.#loadouts }];
    const size = FRAME_BYTES + recordSize + this.#lateBytes;
    this.#late = [];
    this.#lateBytes = 0;
    for (const { body } of frame.events) if (body) events.push(this.#eventOf(body));
    this.#waiting.push({ seed: frame.seed, events, packed: frame.inputs, size });
    this.#waitingBytes += size;
  }

  /** The next frame, and all its entries, the skipped among them. */
  take(): { frame: Frame; entries: (Input | Skip)[] } | undefined {
    const next = this.#waiting.shift();
    if (!next) return undefined;
    this.#waitingBytes -= next.size;
    this.#duePause = next.pause;
    const index = ++this.taken;
    const timeUs = this.timeUs(index);
    const stepUs = timeUs - this.timeUs(index - 1);
    const entries = readInputs(next.packed);
    const inputs = entries.filter((entry) => 'actor' in entry);
    const { seed, events } = next;
    return { frame: { index, stepUs, timeUs, seed, checked: this.checked, events, inputs }, entries };
  }

  /** The pause that follows the frame which was taken last, if the game has yet to hear of it. */
  takePause(): Pause | undefined {
    const pause = this.#duePause;
    this.#duePause = undefined;
    return pause;
  }

  #addLate(event: FrameEvent, size: number): void {
    this.#lateBytes += FRAME_BYTES + size;
    atMost('the number of bytes between two frames', this.#lateBytes, MOST_LATE_BYTES);
    this.#late.push(event);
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
