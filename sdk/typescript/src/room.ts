// What lockstep rooms and arenas share: the link, the lobby, and getting ready and leaving.
import { Emitter } from './emitter.js';
import type { Roster, Seat, Seating, SeatRecord } from './generated/tickshard/v1/room.js';
import { atMost, PAYLOAD_BYTES, VERSION_BYTES } from './limits.js';
import { socketOf, type Transport, urlOf } from './transport.js';
import { NO_BYTES, utf8 } from './wire/bytes.js';
import { Link, type LinkHandler, type LinkSetup, type Signal } from './wire/link.js';
import type { End } from './wire/names.js';
import { FIRST_SPECTATOR, readToken } from './wire/token.js';

export interface JoinOptions extends Transport {
  /** A room that was created with a version takes only that. */
  gameVersion?: string | undefined;
}

/** How far a seat is: not in the room, loaded to a percentage, or ready. */
export type Loading = 'absent' | number | 'ready';

/** A player who has got a seat since the room was created: the one after the last so far, or one that another had. */
export type Newcomer = { seat: number } & Seat;

export interface RoomEvents {
  /** While the room waits: how far each seat is, whenever that changes. It can have a seat before `seated` names it. */
  lobby: { seats: Loading[] };
  /** The last event. */
  ended: End;
  /** A listener threw; or the server's bytes made no sense, and `ended` follows. With no listener it is logged. */
  error: Error;
}

const BACKLOG_BYTES = 64 * 1024;
export const MOST_HZ = 128;

export function setUp(text: string, options: JoinOptions): LinkSetup {
  const token = readToken(text);
  const gameVersion = options.gameVersion ?? '';
  atMost("a game version's size in bytes", utf8(gameVersion).length, VERSION_BYTES);
  return { Socket: socketOf(options), urlOf: (address) => urlOf(options, address), token, gameVersion };
}

/** A game indexes its lists by what it is told. */
export function seatIn(roster: Roster, seat: number): number {
  if (seat >= roster.seats.length) throw new Error(`there is no seat ${seat}`);
  return seat;
}

/** Puts a newcomer into a roster that can have `most` seats, and returns the seat's number with its player. */
export function seatNewcomer({ seats }: Roster, { seat, player }: Seating, most: number): Newcomer {
  if (!player || seat > seats.length || seat >= most) throw new Error(`a newcomer cannot have seat ${seat}`);
  seats[seat] = player;
  return { seat, ...player };
}

export abstract class RoomClient<Events extends RoomEvents> extends Emitter<Events> {
  #link: Link | undefined;
  #seat: number | undefined;
  #loadedPercent = 0;
  #lobby = NO_BYTES;
  readonly #said = new Set<string>();

  /** This client's seat. A spectator or a replay has none. */
  get seat(): number | undefined {
    return this.#seat;
  }

  /** How the link to the room is doing, for as long as there is one. */
  get signal(): Signal | undefined {
    return this.#link?.signal;
  }

  /** Shows the others how far this client has loaded. */
  setLoaded(percent: number): void {
    if (!this.#said.has('ready')) this.#loadedPercent = Math.min(Math.max(Math.round(percent), 0), 100) || 0;
  }

  /** Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts. */
  ready(loadout: Uint8Array = NO_BYTES): void {
    atMost("a loadout's size in bytes", loadout.length, PAYLOAD_BYTES);
    this.#loadedPercent = 0;
    this.sayOnce({ $case: 'ready', value: loadout });
  }

  /** Gives the seat up for good, which also withdraws a report from the last 10 s. The room then ends as `left`. */
  leave(): void {
    this.sayOnce({ $case: 'leave', value: {} });
  }

  /**
   * Stops at once, with no further event. What was just said, such as `leave`, is sent first if a stream is open, but
   * is not tried again. Without a `leave` the seat stays, and its token can join again.
   */
  close(): void {
    this.unlink();
    this.mute();
  }

  /** @internal */
  protected get loadedPercent(): number {
    return this.#loadedPercent;
  }

  /** @internal */
  protected connect(setup: LinkSetup, handler: LinkHandler): void {
    this.#seat = setup.token.seat < FIRST_SPECTATOR ? setup.token.seat : undefined;
    this.#link = new Link(setup, handler);
  }

  /** @internal */
  protected unlink(): void {
    this.#link?.close();
    this.#link = undefined;
  }

  /** @internal False with no seat, no link, or too long a backlog. */
  protected say(body: NonNullable<SeatRecord['body']>): boolean {
    if (this.#seat === undefined || !this.#link || this.#link.backlog >= BACKLOG_BYTES) return false;
    this.#link.append(body);
    return true;
  }

  /** @internal The room's log has the first `count` of this client's inputs or commands. */
  protected settle(count: number): void {
    this.#link?.settle(count);
  }

  /** @internal What is said only once is bounded by that, and so is never refused. */
  protected sayOnce(body: NonNullable<SeatRecord['body']>): void {
    if (this.#seat !== undefined && !this.#said.has(body.$case)) this.#link?.append(body);
    this.#said.add(body.$case);
  }

  /** @internal Empty bytes mean no change. */
  protected showLobby(lobby: Uint8Array): void {
    if (!lobby.length || lobby.join() === this.#lobby.join()) return;
    this.#lobby = lobby;
    const loading = (byte: number) => (byte === 255 ? 'absent' : byte === 254 ? 'ready' : Math.min(byte, 100));
    this.emit('lobby', { seats: Array.from(lobby, loading) });
  }
}
