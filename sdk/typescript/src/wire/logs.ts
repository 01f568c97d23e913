// The two logs of a link, and what of them goes on when it is resumed. No sockets and no clock.
import {
  type RoomRecord,
  roomRecordDecode,
  type SeatRecord,
  seatRecordEncode,
} from '../generated/tickshard/v1/room.js';
import { ByteQueue } from './byte-queue.js';
import { delimited } from './bytes.js';
import { type Chunk, MAX_CHUNK_BYTES } from './packet.js';

const MAX_RECORD_BYTES = 320 * 1024;
/** How far the room goes past what was acknowledged. */
const ROOM_WINDOW_BYTES = 512 * 1024;
/** How far a seat may go past what was acknowledged. */
const SEAT_WINDOW_BYTES = 8 * 1024;

/** The room's log. Its owner bounds it by holding the acknowledgement back. */
export class RoomLog {
  readonly #partial = new ByteQueue();
  #received: number;
  #acknowledged: number;

  constructor(offset: number) {
    this.#received = this.#acknowledged = offset;
  }

  /** The offset at which the last whole record ended. */
  get taken(): number {
    return this.#received - this.#partial.length;
  }

  get unacknowledged(): number {
    return this.#received - this.#acknowledged;
  }

  add({ offset, bytes }: Chunk): void {
    if (offset > this.#received) throw new Error(`a chunk at ${offset} leaves a gap after ${this.#received}`);
    const fresh = bytes.subarray(this.#received - offset);
    this.#received += fresh.length;
    if (this.unacknowledged > 2 * ROOM_WINDOW_BYTES) throw new Error('the room is far past what was acknowledged');
    this.#partial.push(fresh);
  }

  next(): { record: RoomRecord; size: number } | undefined {
    const bytes = this.#partial.takeDelimited(MAX_RECORD_BYTES);
    return bytes && { record: roomRecordDecode(bytes), size: bytes.length };
  }

  acknowledge(holdBack: boolean): number {
    if (!holdBack) this.#acknowledged = this.#received;
    return this.#acknowledged;
  }
}

/** The seat's log. An acknowledgement does not outlast a crash of the server, so more is kept than it leaves. */
export class SeatLog {
  /** How many inputs or commands are known to be in the room's own log. */
  settled = 0;
  roundTripMs: number | undefined;
  readonly #unsettled: Uint8Array[] = [];
  /** The room takes only the first loadout, report and leave, so a new link can always say them again. */
  readonly #saidOnce = new Map<string, Uint8Array>();
  #unacknowledged = new ByteQueue();
  #acknowledged = 0;
  #sent = 0;
  /** The chunk that is being timed. */
  #probe: { end: number; sentMs: number } | undefined;

  get backlog(): number {
    return this.#unacknowledged.length;
  }

  get sendable(): number {
    return this.#acknowledged + Math.min(this.backlog, SEAT_WINDOW_BYTES) - this.#sent;
  }

  append(body: NonNullable<SeatRecord['body']>): void {
    const record = delimited(seatRecordEncode({ body }).finish());
    this.#unacknowledged.push(record);
    if (body.$case === 'input' || body.$case === 'command') this.#unsettled.push(record);
    else if (body.$case !== 'check') this.#saidOnce.set(body.$case, record);
  }

  /** The room's log has the first `count` of this client's inputs or commands. */
  settle(count: number): void {
    this.settled += this.#unsettled.splice(0, count - this.settled).length;
  }

  nextChunk(now: number): Chunk {
    const offset = this.#sent;
    const from = offset - this.#acknowledged;
    const bytes = this.#unacknowledged.bytes.subarray(from, from + Math.min(this.sendable, MAX_CHUNK_BYTES));
    this.#sent += bytes.length;
    if (bytes.length) this.#probe ??= { end: this.#sent, sentMs: now };
    return { offset, bytes };
  }

  acknowledge(offset: number, now: number): void {
    if (offset > this.#sent) throw new Error(`${offset} bytes are acknowledged, of ${this.#sent} sent`);
    if (offset <= this.#acknowledged) return;
    this.#unacknowledged.drop(offset - this.#acknowledged);
    this.#acknowledged = offset;
    if (!this.#probe || offset < this.#probe.end) return;
    const sample = now - this.#probe.sentMs;
    this.roundTripMs = (7 * (this.roundTripMs ?? sample) + sample) / 8;
    this.#probe = undefined;
  }

  /** Begins again at offset 0, with all that the room may lack. */
  restart(): void {
    this.#unacknowledged = new ByteQueue();
    this.#acknowledged = this.#sent = 0;
    this.#probe = undefined;
    const said = this.#saidOnce;
    for (const record of [said.get('ready'), ...this.#unsettled, said.get('report'), said.get('leave')]) {
      if (record) this.#unacknowledged.push(record);
    }
  }
}
