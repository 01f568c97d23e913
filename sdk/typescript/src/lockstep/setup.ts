// The records that open a lockstep room's log: the roster with the room's data, and then the seats' data.
import type { Roster, SeatData } from '../generated/tickshard/v1/room.js';
import { seatIn } from '../room.js';
import type { LockstepEvents } from './types.js';

export class Setup {
  readonly joined: LockstepEvents['joined'];
  readonly #roster: Roster;
  /** How many records with a seat's data have yet to come. */
  #missing: number;

  constructor(roster: Roster) {
    const { room, gameVersion, frameHz, monsterGroups, seats } = roster;
    const [data, seatData] = [parseData(roster.data), seats.map(() => undefined)];
    this.joined = { room, gameVersion, frameHz, monsterGroups, seats: [...seats], data, seatData };
    this.#roster = roster;
    this.#missing = roster.seatDataCount;
  }

  get whole(): boolean {
    return this.#missing === 0;
  }

  addSeatData({ seat, data }: SeatData): void {
    this.joined.seatData[seatIn(this.#roster, seat)] = parseData(data);
    this.#missing--;
  }
}

/** Empty text stands for no data. */
export function parseData(json: string): unknown {
  return json ? JSON.parse(json) : undefined;
}
