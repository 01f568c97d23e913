// A seat token, and the proof that one holds it. `crypto.subtle` is missing on plain-http pages, so it is not used.
import { hash } from '@stablelib/sha256';
import { type SeatToken, seatTokenDecode } from '../generated/tickshard/v1/room.js';
import type { LinkResume, SeatProof } from '../generated/tickshard/v1/stream.js';
import { concat, NO_BYTES, utf8 } from './bytes.js';

export const FIRST_SPECTATOR = 1024;
/** The newest revision of the rooms' protocol that this client follows. */
const REVISION = 3;

export function readToken(text: string): SeatToken {
  try {
    const binary = atob(text.replaceAll('-', '+').replaceAll('_', '/'));
    const token = seatTokenDecode(Uint8Array.from(binary, (letter) => letter.charCodeAt(0)));
    if (token.address && token.secret.length === 32) return token;
  } catch {
    // Told below, without the text, which may hold a secret.
  }
  throw new TypeError("this is not a seat token; pass a seat's `token` as the server gave it");
}

/** With no `resume`, the link begins afresh. */
export function prove(token: SeatToken, challenge: Uint8Array, gameVersion: string, resume?: LinkResume): SeatProof {
  const mac = hmac(token.secret, concat(utf8('tickshard 1 stream'), challenge));
  const { shard, room, seat } = token;
  return { shard, room, seat, gameVersion, link: NO_BYTES, mac, revision: REVISION, resume };
}

/** RFC 2104, for a key that is no longer than a block. A library's would add half a kilobyte to every game. */
function hmac(key: Uint8Array, message: Uint8Array): Uint8Array {
  const padded = (pad: number) => Uint8Array.from({ length: 64 }, (_, at) => (key[at] ?? 0) ^ pad);
  return hash(concat(padded(0x5c), hash(concat(padded(0x36), message))));
}
