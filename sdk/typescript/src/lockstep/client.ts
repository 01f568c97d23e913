// A lockstep room, as a player, a spectator or a replay has it.
import type { Fact, RoomRecord, RoomStatus, Roster, Input as WireInput } from '../generated/tickshard/v1/room.js';
import { atMost, FACTS, INPUT_BYTES, PAYLOAD_BYTES } from '../limits.js';
import { nowUs, Playhead } from '../playhead.js';
import { type JoinOptions, RoomClient, setUp } from '../room.js';
import type { Actor } from '../wire/inputs.js';
import { type End, endOf } from '../wire/names.js';
import { readReplay } from '../wire/replay.js';
import { Part } from './part.js';
import { Playback } from './playback.js';
import { Setup } from './setup.js';
import type { Frame, LockstepEvents } from './types.js';

export interface InputOptions {
  /** One that this client `hosts`. By default its own character. */
  actor?: Actor | undefined;
  /** For what only the newest of matters: a newer one of its kind and actor that is queued with it supersedes it. */
  replaceable?: boolean | undefined;
}

/** A catch-up comes in pieces of at most this many frames, so that the page stays alive. */
const FRAMES_PER_CALL = 256;

export class LockstepClient extends RoomClient<LockstepEvents> {
  readonly #playhead = new Playhead();
  #replay: ReturnType<typeof readReplay> | undefined;
  /** These two are there from the roster on. */
  #setup: Setup | undefined;
  #playback: Playback | undefined;
  #part: Part | undefined;
  /** What is being gathered for the next check, until the end has been reported. */
  #check: { checksum?: bigint; facts: Fact[] } | undefined;
  /** As the room last said, while it had more than it could send. */
  #newestFrame = 0;
  /** It has been far behind, and the frames that it takes may say that it hosts what it no longer does. */
  #stale = false;
  #pauseVote = 0;
  /** The game hears of it once it has taken every frame. */
  #end: End | undefined;
  #over = false;

  private constructor() {
    super();
  }

  /** Joins with a seat's or a spectator's token. That takes over from any earlier client, and starts at frame 1. */
  static join(token: string, options: JoinOptions = {}): LockstepClient {
    const client = new LockstepClient();
    client.connect(setUp(token, options), {
      sharesLog: true,
      resumed: () => client.#playhead.forgetArrivals(),
      record: (record, size) => client.#read(record, size),
      status: (status) => client.#note(status),
      full: () => client.#playback?.full ?? false,
      ownStatus: () => {
        const framesRun = client.#taken;
        const loadedPercent = framesRun ? 0 : client.loadedPercent;
        const unused = { response: 0n, earlierSnapshots: 0, heldUs: 0, askWalls: false };
        return { loadedPercent, framesRun, pauseVote: client.#pauseVote, ...unused };
      },
      ended: (end, error) => {
        client.#stop(end, error);
        client.#tellEnd();
      },
    });
    if (client.seat !== undefined) {
      client.#part = new Part(client.seat);
      client.#check = { facts: [] };
    }
    return client;
  }

  /** Plays a replay file. One that is not whole gives every frame before the damage, and ends as `damaged`. */
  static replay(file: Uint8Array): LockstepClient {
    const client = new LockstepClient();
    client.#replay = readReplay(file);
    queueMicrotask(() => {
      client.#readReplay();
      if (!client.#taken) client.#tellEnd();
    });
    return client;
  }

  /** How many frames are known to exist that the game has not taken. It suits a progress bar. */
  get framesBehind(): number {
    return Math.max(this.#newestFrame, this.#playback?.frames ?? 0) - this.#taken;
  }

  /** How many of this client's inputs have been in a frame that it took, or were skipped. */
  get settledInputs(): number {
    return this.#part?.settled ?? 0;
  }

  /**
   * The frames to run in this tick of the game: one for each frame's time, held back by as much as the network has
   * lately needed, and after a gap five times that or more. Those that a loop does not take come again.
   */
  *frames(): Generator<Frame, void> {
    this.#readReplay();
    const playback = this.#playback;
    if (playback) {
      const [least, most] = [playback.timeUs(playback.taken || 1), playback.timeUs(playback.frames + 1)];
      const position = this.#playhead.advance(nowUs(), least, most);
      for (let count = 0; count < FRAMES_PER_CALL && playback.timeUs(playback.taken + 1) <= position; count++) {
        const frame = this.nextFrame();
        if (!frame) break;
        yield frame;
      }
    }
    this.#tellPause();
    this.#tellEnd();
  }

  /** The next frame if it has come, whether or not it is due, as to wind a replay forward. */
  nextFrame(): Frame | undefined {
    this.#readReplay();
    this.#tellPause();
    const playback = this.#playback;
    if (playback?.checked && playback.taken < playback.frames) this.#sendCheck();
    const next = this.#over ? undefined : playback?.take();
    if (!playback || !next) {
      this.#tellEnd();
      return undefined;
    }
    const part = this.#part;
    if (part) {
      const wasAway = part.away;
      const skipped = part.follow(next.frame, next.entries);
      this.settle(part.settled);
      const near = this.framesBehind <= playback.roster.awayFrames / 10;
      this.#stale = this.#catchingUp || (this.#stale && !near && !(wasAway && !part.away));
      for (const event of skipped) this.emit('inputSkipped', event);
    }
    return next.frame;
  }

  /** Whether the game should send inputs for `actor` now: this client hosts it, and is not catching up. */
  hosts(actor: Actor): boolean {
    if (!this.#playback?.taken || this.#stale || this.#catchingUp) return false;
    return this.#part?.hosts(actor, this.#playback.roster.monsterGroups) ?? false;
  }

  /**
   * Sends an input of up to 512 bytes, and returns its number, from 0. It lands in exactly one frame, after those
   * sent before it, or else `inputSkipped` says why not. Returns undefined and sends nothing before frame 1 has been
   * taken, after the link has ended, without a seat, or while 64 KiB are waiting.
   */
  sendInput(kind: number, data: Uint8Array, { actor, replaceable = false }: InputOptions = {}): number | undefined {
    atMost("an input's size in bytes", data.length, INPUT_BYTES);
    const value: WireInput = { kind, data, replaceable, actor: undefined };
    if (actor?.seat !== undefined) value.actor = { $case: 'seat', value: actor.seat };
    else if (actor) value.actor = { $case: 'monster', value: actor.monster };
    return this.#part && this.#taken && this.say({ $case: 'input', value }) ? this.#part.sent++ : undefined;
  }

  /** Gives the low 64 bits of a hash of the game's state after the last frame. It counts if that was `checked`. */
  reportChecksum(checksum: bigint): void {
    if (this.#check && this.#taken && this.#playback?.checked) this.#check.checksum = BigInt.asUintN(64, checksum);
  }

  /** Reports something that every client must see in the last frame. There can be 128 between two checks. */
  reportFact(kind: number, value: bigint): void {
    if (!this.#check || !this.#taken) return;
    if (kind >>> 0 !== kind) throw new RangeError(`a fact's kind is ${kind}, and must be a 32-bit unsigned integer`);
    atMost('the number of facts between two checks', this.#check.facts.length + 1, FACTS);
    this.#check.facts.push({ frame: this.#taken, kind, value: BigInt.asUintN(64, value) });
  }

  /** Reports the end, in up to 4 KiB that are equal for all who agree. Keep running frames until the verdict. */
  reportEnd(result: Uint8Array): void {
    atMost("a result's size in bytes", result.length, PAYLOAD_BYTES);
    if (!this.#taken) throw new Error('the end cannot be reported before frame 1');
    this.#sendCheck();
    this.#check = undefined;
    this.sayOnce({ $case: 'report', value: result });
  }

  /**
   * Votes for a pause, or with false takes that vote back. The room is paused while more than half of each side's
   * online seats are for it, and every vote lapses when the pause ends. Returns false and does nothing before frame 1
   * has been taken, after the link has ended, or without a seat.
   */
  votePause(isFor = true): boolean {
    if (!this.#part || !this.#playback?.taken || !this.signal) return false;
    this.#pauseVote = isFor ? (this.#playback.endedPauses + 1) >>> 0 : 0;
    return true;
  }

  override close(): void {
    super.close();
    this.#replay = undefined;
    this.#over = true;
  }

  get #taken(): number {
    return this.#playback?.taken ?? 0;
  }

  get #catchingUp(): boolean {
    return this.framesBehind > (this.#playback?.roster.awayFrames ?? 0);
  }

  #sendCheck(): void {
    if (!this.#check || !this.#taken) return;
    // The room has long judged a frame that is far behind, and can do without one in a backlog.
    if (!this.#catchingUp) this.say({ $case: 'check', value: { frame: this.#taken, ...this.#check } });
    this.#check = { facts: [] };
  }

  #read({ body }: RoomRecord, size: number): void {
    if (!body) return;
    const setup = this.#setup;
    const playback = setup?.whole ? this.#playback : undefined;
    if (body.$case === 'roster' && !setup) {
      this.#begin(body.value);
    } else if (body.$case === 'seatData' && setup && !setup.whole) {
      setup.addSeatData(body.value);
      if (setup.whole) this.emit('joined', setup.joined);
    } else if (body.$case === 'seating' && playback) {
      const newcomer = playback.addSeating(body.value, size);
      if (!playback.frames) this.emit('seated', newcomer);
    } else if (body.$case === 'loadout' && playback) {
      playback.addLoadout(body.value, size);
      if (!playback.frames) this.emit('loadout', body.value);
    } else if (body.$case === 'frame' && playback) {
      playback.addFrame(body.value, size);
      if (!this.#replay) this.#playhead.arrived(nowUs(), playback.timeUs(playback.frames));
    } else if (body.$case === 'pause' && playback) {
      if (body.value.ended !== playback.endedPauses) this.#playhead.forgetArrivals();
      playback.addPause(body.value);
      this.#tellPause();
    } else if (body.$case === 'end' && this.#replay) {
      if (!this.#replay.next().done) throw new Error('the replay goes on after its end');
      this.#stop(endOf(body.value));
    } else {
      throw new Error(`a record (${body.$case}) is out of place`);
    }
  }

  #begin(roster: Roster): void {
    if (roster.arena) {
      this.#stop({ reason: 'wrong_kind_of_room', detail: 'the room is an arena, and not lockstep' });
      this.#tellEnd();
      return;
    }
    this.#playback = new Playback(roster);
    this.#setup = new Setup(roster);
    if (this.#setup.whole) this.emit('joined', this.#setup.joined);
  }

  #readReplay(): void {
    try {
      while (this.#replay && !this.#playback?.full) {
        const { value } = this.#replay.next();
        if (!value) throw new Error('the replay has no end');
        this.#read(value.record, value.size);
      }
    } catch (cause) {
      this.#stop({ reason: 'damaged', detail: (cause as Error).message });
    }
  }

  #note({ earlierInputs, newestFrame, lobby }: RoomStatus): void {
    if (this.#part && earlierInputs !== undefined) this.#part.earlier = Number(earlierInputs);
    this.#newestFrame = Math.max(this.#newestFrame, newestFrame);
    if (this.#setup?.whole && !this.#playback?.frames) this.showLobby(lobby);
  }

  #stop(end: End, error?: Error): void {
    this.unlink();
    this.#replay = undefined;
    this.#end ??= end;
    if (error) this.emit('error', error);
  }

  #tellPause(): void {
    const pause = this.#playback?.takePause();
    if (pause) this.emit('pause', pause);
  }

  #tellEnd(): void {
    if (!this.#end || this.#over || this.#taken < (this.#playback?.frames ?? 0)) return;
    this.#over = true;
    this.#tellPause();
    const part = this.#part;
    while (part && part.settled < part.sent) this.emit('inputSkipped', { input: part.settled++, why: 'ended' });
    this.emit('ended', this.#end);
  }
}
