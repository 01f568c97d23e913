// Requests about matches and teams. Each is kept until its answer comes, and is sent again on each new stream. The
// server knows a repeat by its number.
import type * as wire from '../generated/tickshard/v1/stream.js';
import { lobbyRequestEncode } from '../generated/tickshard/v1/stream.js';
import { atMost, OPEN_REQUESTS, REQUEST_BYTES } from '../limits.js';
import { type EntryState, entryStateOf, type Reason, type Refusal, refusalOf } from '../wire/names.js';
import type { Stream } from '../wire/stream.js';

/** The seat that a player looks for. */
export type Goal =
  /** A match from the queue of this name. */
  | { queue: string }
  /** A public room of this type that has space, or else a new one. */
  | { dropIn: string }
  /** A new room of this type, which is listed. */
  | { createPublic: string }
  /** A new room of this type, which others join by the entry's `code`. */
  | { createPrivate: string }
  /** A listed room. */
  | { room: bigint }
  /** A private room, by its code as the player typed it. */
  | { code: string };

export interface SearchOptions {
  /** What has to be equal, such as a mode or a region. */
  values?: Record<string, string> | undefined;
  /** A team's leader sets this to take along all members who are logged in, on one side. */
  team?: boolean | undefined;
}

export interface ListOptions {
  /** Only rooms that have these values are listed. */
  values?: Record<string, string> | undefined;
  /** The `next` of the page before. */
  after?: bigint | undefined;
}

export interface Answer {
  /**
   * Why the request was not carried out. Only if the server is `overloaded`, or the login has ended, may it have taken
   * effect all the same.
   */
  refused: Refusal | undefined;
}

export interface RoomPage extends Answer {
  /** Oldest first. */
  rooms: ListedRoom[];
  /** Pass it as `after` to get the next page. The last page has none. */
  next: bigint | undefined;
}

/** A public room. */
export interface ListedRoom {
  room: bigint;
  values: Record<string, string>;
  players: number;
  seats: number;
  /** The room takes nobody now. */
  locked: boolean;
  /** The JSON that the room's rules have published, parsed. */
  published: unknown;
}

/** A search for a seat, by this player, its team's leader or the backend. */
export interface Entry {
  id: bigint;
  state: EntryState;
  queue: string | undefined;
  waitedMs: number;
  /** How many players wait in the queue. It is 0 until that is known, and once the entry has ended. */
  playersWaiting: number;
  /** How long the queue's latest matches took. */
  typicalWaitMs: number | undefined;
  /** While the entry is accepting, this is the time that was left when the server said so. */
  acceptWithinMs: number | undefined;
  /** The room of an entry that is matched. Its seat comes as `seated`, before this or after it. */
  room: bigint | undefined;
  /** The code of that room, if it is private. */
  code: string | undefined;
  /** Why the entry was cancelled or has expired, or why its last match came to nothing. */
  why: Refusal | undefined;
}

const GOALS = ['queue', 'dropIn', 'createPublic', 'createPrivate', 'room', 'code'];

interface OpenRequest {
  request: wire.LobbyRequest;
  /** The stream on which it was last sent. */
  stream?: Stream;
  resolve(page: RoomPage): void;
}

/**
 * Each request is carried out once, even if the stream breaks, and waits until the player is placed. Up to 8 can wait
 * for their answers. No promise is rejected: a request that fails has `refused` in its answer.
 */
export class Lobby {
  readonly #currentStream: () => Stream | undefined;
  /** By number, oldest first. */
  readonly #open = new Map<number, OpenRequest>();
  #lastNumber = 0;
  /** Why the login has ended. */
  #ended: Refusal | undefined;

  /** @internal */
  constructor(currentStream: () => Stream | undefined) {
    this.#currentStream = currentStream;
  }

  /** Looks for a seat. If that is granted, `entryChanged` tells how the search goes, and `seated` brings the seat. */
  search(goal: Goal, { values, team = false }: SearchOptions = {}): Promise<Answer> {
    const [[$case = '', value] = [], other] = Object.entries(goal);
    if (!GOALS.includes($case) || value === undefined || other)
      throw new TypeError(`a goal has exactly one of ${GOALS.join(', ')}`);
    const search = { goal: { $case, value } as wire.Search['goal'], values: mapOf(values), team };
    return this.#ask({ $case: 'search', value: search });
  }

  /** Ends the player's entry, or declines its match. Once that is granted, no seat comes of the entry. */
  cancel(): Promise<Answer> {
    return this.#ask({ $case: 'cancel', value: true });
  }

  /** Accepts the match of an entry that is `accepting`. */
  accept(): Promise<Answer> {
    return this.#ask({ $case: 'accept', value: true });
  }

  /** Gets a page of the public rooms of a type. */
  listRooms(roomType: string, { values, after = 0n }: ListOptions = {}): Promise<RoomPage> {
    return this.#ask({ $case: 'listRooms', value: { roomType, values: mapOf(values), after } });
  }

  /** Makes a team, which this player leads. `teamChanged` brings its code. */
  createTeam(): Promise<Answer> {
    return this.#ask({ $case: 'createTeam', value: true });
  }

  /** Sends the team's code to a player of the same zone, who gets it as `invited`. */
  invite(player: bigint): Promise<Answer> {
    return this.#ask({ $case: 'invite', value: player });
  }

  joinTeam(code: string): Promise<Answer> {
    return this.#ask({ $case: 'joinTeam', value: code });
  }

  /** If the player led the team, the next member does now. */
  leaveTeam(): Promise<Answer> {
    return this.#ask({ $case: 'leaveTeam', value: true });
  }

  /** For the leader: puts a member out, and gives the team a new code. */
  removeMember(player: bigint): Promise<Answer> {
    return this.#ask({ $case: 'removeMember', value: player });
  }

  /** For the leader: has another member lead. */
  passLead(player: bigint): Promise<Answer> {
    return this.#ask({ $case: 'passLead', value: player });
  }

  /** @internal Sends the requests that the present stream has not had. */
  flush(): void {
    const stream = this.#currentStream();
    for (const open of this.#open.values()) {
      if (!stream || open.stream === stream) continue;
      open.stream = stream;
      stream.send({ $case: 'lobby', value: open.request });
    }
  }

  /** @internal An answer that has come before is ignored. */
  settle({ request, refused, rooms, next }: wire.LobbyAnswer): void {
    const page = { refused: refused && refusalOf(refused), rooms: rooms.map(readRoom), next: next || undefined };
    this.#open.get(request)?.resolve(page);
    this.#open.delete(request);
  }

  /** @internal Refuses all requests, now and later, since the login has ended. */
  abandon(reason: Reason): void {
    this.#ended ??= { reason, detail: 'the login ended before the answer came' };
    for (const { resolve } of this.#open.values()) resolve(refuse(this.#ended));
    this.#open.clear();
  }

  #ask(body: wire.LobbyRequest['body']): Promise<RoomPage> {
    const request = { number: this.#lastNumber + 1, body };
    atMost("a request's size in bytes", lobbyRequestEncode(request).finish().length, REQUEST_BYTES);
    return new Promise((resolve) => {
      if (this.#ended) {
        resolve(refuse(this.#ended));
      } else if (this.#open.size >= OPEN_REQUESTS) {
        resolve(refuse({ reason: 'rate_limited', detail: `${OPEN_REQUESTS} requests wait for their answers` }));
      } else {
        this.#open.set(++this.#lastNumber, { request, resolve });
        this.flush();
      }
    });
  }
}

export function readEntry(entry: wire.Entry): Entry {
  const { id, waitedMs, playersWaiting, why } = entry;
  const state = entryStateOf(entry.state);
  return {
    ...{ id, state, waitedMs, playersWaiting },
    queue: entry.queue || undefined,
    typicalWaitMs: entry.typicalWaitMs || undefined,
    acceptWithinMs: state === 'accepting' ? entry.acceptWithinMs : undefined,
    room: entry.room || undefined,
    code: entry.code || undefined,
    why: why && refusalOf(why),
  };
}

function readRoom({ values, published, ...rest }: wire.ListedRoom): ListedRoom {
  return { ...rest, values: Object.fromEntries(values), published: published ? JSON.parse(published) : undefined };
}

function refuse(refused: Refusal): RoomPage {
  return { refused, rooms: [], next: undefined };
}

function mapOf(values: Record<string, string> = {}): Map<string, string> {
  return new Map(Object.entries(values));
}
