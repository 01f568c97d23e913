// A link's packet as a stream carries it: with no header, seal, islands or loss.
import {
  type RoomStatus,
  roomStatusDecode,
  type SeatStatus,
  seatStatusEncode,
} from '../generated/tickshard/v1/room.js';
import { concat, delimited, NO_BYTES, Reader, varint } from './bytes.js';

export interface Chunk {
  offset: number;
  bytes: Uint8Array;
}

export interface Packet {
  acknowledged: number;
  /** It is empty if the packet has none. */
  status: RoomStatus;
  chunks: Chunk[];
}

/** Leaves room for the rest of a packet within its 1,152 bytes. */
export const MAX_CHUNK_BYTES = 1088;

const ISLANDS = 31;
const HAS_LOSS = 1 << 5;
const HAS_STATUS = 1 << 6;

export function readPacket(bytes: Uint8Array): Packet {
  const reader = new Reader(bytes);
  const flags = reader.u8();
  const acknowledged = reader.varint();
  for (let count = 2 * (flags & ISLANDS); count > 0; count--) reader.varint();
  if (flags & HAS_LOSS) reader.u8();
  const status = roomStatusDecode(flags & HAS_STATUS ? reader.delimited() : NO_BYTES);
  const chunks = [];
  while (!reader.done) chunks.push({ offset: reader.varint(), bytes: reader.delimited() });
  return { acknowledged, status, chunks };
}

export function writePacket(acknowledged: number, status: SeatStatus, chunk: Chunk): Uint8Array {
  const encoded = seatStatusEncode(status).finish();
  return concat(
    [encoded.length ? HAS_STATUS : 0],
    varint(acknowledged),
    encoded.length ? delimited(encoded) : [],
    chunk.bytes.length ? concat(varint(chunk.offset), delimited(chunk.bytes)) : [],
  );
}
