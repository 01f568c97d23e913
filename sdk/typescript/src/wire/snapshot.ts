// An arena's packed snapshot.
import { atMost } from '../limits.js';
import { Reader } from './bytes.js';

/** Where each of an entity's numbers is in its state. */
export const SLOT = { x: 0, z: 1, facing: 2, y: 3, fields: 4, kind: 20, owner: 21, side: 22, teleports: 23 } as const;
export const SLOTS = 24;
export const FIELD_SLOTS = 16;
/** In a room with named fields, the kind of the entities that hold the room's own. A game is never shown them. */
export const ROOM_KIND = 0xffff_ffff;

const COMPLETE = 1;
const HAS_FIELDS = 2;

export interface Update {
  id: number;
  /** How many ticks old the state is that this changes, or 0 for zeros. */
  age: number;
  change: Int32Array;
}

export interface Snapshot {
  tick: number;
  era: number;
  /** Every entity that has no update is as it was. */
  complete: boolean;
  /** The room has named fields. */
  hasFields: boolean;
  roundTripMs: number;
  commands: number;
  own: number;
  epoch: number;
  inView: number;
  removed: number[];
  updates: Update[];
}

export function readSnapshot(bytes: Uint8Array): Snapshot {
  const reader = new Reader(bytes);
  const [tick, era, flags] = [reader.varint(), reader.u8(), reader.u8()];
  const snapshot: Snapshot = {
    tick,
    era,
    complete: (flags & COMPLETE) !== 0,
    hasFields: (flags & HAS_FIELDS) !== 0,
    roundTripMs: reader.varint(),
    commands: reader.varint(),
    own: reader.varint(),
    epoch: reader.varint(),
    inView: reader.varint(),
    removed: [],
    updates: [],
  };
  atMost('a tick or an epoch', Math.max(tick, snapshot.epoch), 0xffff_ffff);
  for (let count = reader.varint(); count > 0; count--) snapshot.removed.push(reader.varint());
  while (!reader.done) snapshot.updates.push(readUpdate(reader));
  return snapshot;
}

function readUpdate(reader: Reader): Update {
  const id = reader.varint();
  const age = reader.varint();
  const mask = reader.varint();
  if (mask >= 2 ** SLOTS) throw new Error(`an update has more than ${SLOTS} numbers`);
  return { id, age, change: new Int32Array(SLOTS).map((_, slot) => ((mask >> slot) & 1 ? reader.zigzag() : 0)) };
}
