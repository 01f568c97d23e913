// The two logs of a link, which outlive its streams. No sockets and no clock.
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
  #received = 0;
  #acknowledged = 0;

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

/** The seat's log, from the first byte that the room has not acknowledged. */
export class SeatLog {
  readonly #kept = new ByteQueue();
  #acknowledged = 0;
  #sent = 0;
  #everSent = 0;
  /** The chunk that is being timed. */
  #probe: { end: number; sentMs: number } | undefined;
  roundTripMs: number | undefined;

  get backlog(): number {
    return this.#kept.length;
  }

  get sendable(): number {
    return this.#acknowledged + Math.min(this.#kept.length, SEAT_WINDOW_BYTES) - this.#sent;
  }

  append(body: SeatRecord['body']): void {
    this.#kept.push(delimited(seatRecordEncode({ body }).finish()));
  }

  nextChunk(now: number): Chunk {
    const offset = this.#sent;
    const from = offset - this.#acknowledged;
    const bytes = this.#kept.bytes.subarray(from, from + Math.min(this.sendable, MAX_CHUNK_BYTES));
    this.#sent += bytes.length;
    this.#everSent = Math.max(this.#everSent, this.#sent);
    if (bytes.length) this.#probe ??= { end: this.#sent, sentMs: now };
    return { offset, bytes };
  }

  acknowledge(offset: number, now: number): void {
    if (offset > this.#everSent) throw new Error(`${offset} bytes are acknowledged, of ${this.#everSent} sent`);
    if (offset <= this.#acknowledged) return;
    this.#kept.drop(offset - this.#acknowledged);
    this.#acknowledged = offset;
    this.#sent = Math.max(this.#sent, offset);
    if (!this.#probe || offset < this.#probe.end) return;
    const sample = now - this.#probe.sentMs;
    this.roundTripMs = (7 * (this.roundTripMs ?? sample) + sample) / 8;
    this.#probe = undefined;
  }

  /** For a new stream. */
  rewind(): void {
    this.#sent = this.#acknowledged;
    this.#probe = undefined;
  }
}
