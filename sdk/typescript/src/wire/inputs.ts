// The packed inputs of a frame.
import { Reader } from './bytes.js';

/** What an input is for: a seat's character, or a monster. */
export type Actor = { seat: number; monster?: undefined } | { monster: number; seat?: undefined };

export interface Input {
  /** The seat that sent it, which hosted the actor. */
  sender: number;
  actor: Actor;
  kind: number;
  data: Uint8Array;
}

const SKIPS = ['unknown', 'superseded', 'too_large', 'foreign_actor', 'not_ready', 'away', 'kind_not_allowed'] as const;

export interface Skip {
  sender: number;
  skipped: (typeof SKIPS)[number];
}

export function readInputs(bytes: Uint8Array): (Input | Skip)[] {
  const reader = new Reader(bytes);
  const entries: (Input | Skip)[] = [];
  let last: Input | undefined;
  while (!reader.done) {
    const first = reader.u8();
    const sender = first & 63;
    const form = first >> 6;
    if (form === 3) {
      entries.push({ sender, skipped: SKIPS[reader.u8()] ?? 'unknown' });
      continue;
    }
    const actor = form === 2 ? actorOf(reader.varint()) : { seat: sender };
    if (form !== 1) last = { sender, actor, kind: reader.varint(), data: reader.delimited() };
    else if (last) last = { sender, actor, kind: last.kind, data: reader.take(last.data.length) };
    else throw new Error('the first input of a frame refers to one before it');
    entries.push(last);
  }
  return entries;
}

function actorOf(code: number): Actor {
  return code % 2 ? { monster: (code - 1) / 2 } : { seat: code / 2 };
}
