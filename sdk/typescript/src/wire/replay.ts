// The replay file: a room's log, with a running checksum after each record.
import { type RoomRecord, roomRecordDecode } from '../generated/tickshard/v1/room.js';
import { Reader } from './bytes.js';

const MAGIC = 'TKREPLAY';
const VERSION = 1;

/** Yields each whole record, and throws at one that is cut short or damaged. */
export function* readReplay(file: Uint8Array): Generator<{ record: RoomRecord; size: number }, void> {
  const reader = new Reader(file);
  if (file.length < 12 || String.fromCharCode(...reader.take(8)) !== MAGIC) throw new Error('this is not a replay');
  let checksum = reader.u32();
  if (checksum !== VERSION) throw new Error(`the replay is of format ${checksum}, and this client reads ${VERSION}`);
  while (!reader.done) {
    const start = reader.at;
    let record: RoomRecord;
    try {
      const bytes = reader.delimited();
      checksum = crc32(checksum, file.subarray(start, reader.at));
      if (reader.u32() !== checksum) throw new Error('the checksum differs');
      record = roomRecordDecode(bytes);
    } catch (cause) {
      throw new Error(`the replay is cut short or damaged at byte ${start}`, { cause });
    }
    yield { record, size: reader.at - start };
  }
}

function crc32(earlier: number, bytes: Uint8Array): number {
  let crc = ~earlier;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc >>> 0;
}
