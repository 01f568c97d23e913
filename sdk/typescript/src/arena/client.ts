// A seat in an arena: the server runs the game, and this client sends commands and shows its state.
import type {
  ArenaEvent,
  Command,
  DroppedCommands,
  RoomRecord,
  RoomStatus,
  Roster,
  SeatStatus,
} from '../generated/tickshard/v1/room.js';
import type { Vector } from '../generated/tickshard/v1/stream.js';
import { atMost, INPUT_BYTES } from '../limits.js';
import { nowUs } from '../playhead.js';
import { type JoinOptions, MOST_HZ, RoomClient, seatIn, seatNewcomer, setUp } from '../room.js';
import { type Walls, WallsReceiver } from '../walls.js';
import { type End, outcomeOf, presenceOf } from '../wire/names.js';
import { readSnapshot } from '../wire/snapshot.js';
import { Clock, keptTicks } from './clock.js';
import type { AnyFields, ArenaEvents, Change } from './events.js';
import { NamedFields } from './fields.js';
import type { Entity } from './track.js';
import { View } from './view.js';

export interface CommandOptions {
  /** The entity that a shot in it hit on this client's screen. */
  target?: number | undefined;
  /** Moves the own entity, where the rules leave that to the client. */
  moveTo?: { position: Vector; facing: number } | undefined;
}

const SEATS = 128;
const SUBTICKS = 256;
/** Only a game that sends far more than `advance` asks for has so many unanswered. */
const MOST_PENDING = 1024;

/** `Fields` gives the type of each named field, of the entities and of the room. The client does not check it. */
export class ArenaClient<Fields = AnyFields> extends RoomClient<ArenaEvents<Fields>> {
  #joined: { roster: Roster; clock: Clock } | undefined;
  readonly #view = new View();
  readonly #fields = new NamedFields(this.#view);
  #snapshotCameUs = 0;
  /** Those that the newest snapshot does not reflect, oldest first. */
  readonly #pending: Command[] = [];
  #earlierCommands = 0;
  #sentCommands = 0;
  /** The number of the last event that was read. A resumed link can bring earlier ones again. */
  #lastEvent = 0n;
  /** By their first: the newest run of dropped commands that the game knows of, and those that the log has yet to bring. */
  #newestDrop = -1;
  readonly #dropsAhead = new Set<number>();
  /** The epoch that the game has been moved to. */
  #epoch = 0;
  #arrived = false;
  readonly #walls = new WallsReceiver();
  #asksWalls = false;

  private constructor() {
    super();
  }

  /**
   * Joins the seat of `token`, which takes over from any earlier client with it. With a spectator's token, the client
   * shows the view of the seat that it follows, and sends nothing.
   */
  static join<Fields = AnyFields>(token: string, options: JoinOptions = {}): ArenaClient<Fields> {
    const client = new ArenaClient<Fields>();
    client.connect(setUp(token, options), {
      sharesLog: false,
      resumed: () => client.#resume(),
      record: (record) => client.#read(record),
      status: (status) => client.#note(status),
      full: () => false,
      ownStatus: () => client.#status(),
      ended: (end, error) => client.#end(end, error),
    });
    return client;
  }

  /** The room's time at the last `advance`, by a clock that is kept in step with it. */
  get roomTimeMs(): number {
    return ((this.#joined?.clock.present ?? 0) * 1000) / this.#hz;
  }

  /** The entity that this seat, or the one that a spectator follows, controls, as the room last gave it. */
  get own(): Entity | undefined {
    const id = this.#view.newest?.own;
    return id ? this.latest(id) : undefined;
  }

  /** The walls of the room's map, once they have come. */
  get walls(): Walls | undefined {
    return this.#walls.walls;
  }

  /** Has the client get the walls of the room's map, once the room has started. The event `walls` brings them. */
  wantWalls(): void {
    this.#asksWalls = !this.walls;
  }

  /** The number of the first command that the newest snapshot does not reflect. */
  get nextUnsettled(): number {
    return this.#earlierCommands + this.#sentCommands - this.#pending.length;
  }

  /**
   * Moves the room's time and what is shown on to now, and returns how many commands to send: one for each of the
   * room's ticks, and none before it starts, for a spectator, or while a second's worth is unanswered.
   */
  advance(): number {
    const newest = this.#view.newest;
    if (!this.#joined || !newest) return 0;
    const due = this.#joined.clock.advance(nowUs(), newest.tick, newest.roundTripMs);
    if (this.seat === undefined) return 0;
    const own = newest.epoch === this.#epoch ? undefined : this.own;
    if (own) {
      this.#epoch = newest.epoch;
      if (newest.epoch) this.emit('corrected', { position: own.position });
    }
    return this.signal ? Math.max(Math.min(due, this.#hz - this.#pending.length), 0) : 0;
  }

  /**
   * Sends a command of up to 512 bytes, as made at the last `advance`, and returns its number. They count from 0, and
   * on through a rejoin. Returns undefined and sends nothing unless the room is running, or while too much is waiting.
   */
  sendCommand(data: Uint8Array, { target = 0, moveTo }: CommandOptions = {}): number | undefined {
    atMost("a command's size in bytes", data.length, INPUT_BYTES);
    const clock = this.#joined?.clock;
    if (!clock || !this.#view.newest || this.#pending.length >= MOST_PENDING) return undefined;
    const { x = 0, y = 0, z = 0 } = moveTo?.position ?? {};
    const command = {
      data: new Uint8Array(data),
      seen: Math.round(clock.shown * SUBTICKS) >>> 0,
      made: Math.round(clock.present * SUBTICKS) >>> 0,
      target,
      placement: moveTo && { position: { x, y, z }, facing: moveTo.facing, epoch: this.#epoch },
    };
    if (!this.say({ $case: 'command', value: command })) return undefined;
    this.#pending.push(command);
    return this.#earlierCommands + this.#sentCommands++;
  }

  /** Those in view, oldest first, moving smoothly a little in the past: what to draw, and what shots are tested on. */
  entities(): Entity[] {
    return this.#joined ? this.#view.at(this.#shownTick, this.#hz) : [];
  }

  /** An entity as the room last gave it. */
  latest(id: number): Entity | undefined {
    return this.#joined && this.#view.latest(id, this.#hz);
  }

  /**
   * Reads a named field of an entity that this client gave out. It is undefined if the entity's kind has no such
   * field, or this client is not sent it. A number or a rotation is as it was at the entity's time, and is interpolated
   * if its field says so. A text, a list or a map is the newest that has come.
   */
  field<Name extends keyof Fields & string>(entity: Entity, name: Name): Fields[Name] | undefined {
    const tick = toSubtick((entity.timeMs * this.#hz) / 1000);
    return this.#fields.get(entity, tick, name) as Fields[Name] | undefined;
  }

  /**
   * Reads a named field of the room. Of a field for a side or an owner, it gives the value of this client's side or
   * seat. An interpolated field is as old as the `entities`, and any other is the newest that has come.
   */
  roomField<Name extends keyof Fields & string>(name: Name): Fields[Name] | undefined {
    return this.#fields.getOfRoom(this.#shownTick, name) as Fields[Name] | undefined;
  }

  /** The names of the fields that the rules have declared for a kind of entity, in their order. */
  fieldNames(kind: number): string[] {
    return this.#fields.names(kind);
  }

  /**
   * The own entity as it will be once the room has the commands that are under way: its latest state, changed by
   * `step` for the data of each. A position that a command has is applied before its step.
   */
  predict(step: (own: Entity, data: Uint8Array) => void): Entity | undefined {
    const own = this.own;
    if (!own) return undefined;
    for (const { data, placement } of [...this.#pending]) {
      if (placement?.position && placement.epoch && placement.epoch === this.#view.newest?.epoch) {
        const { x, y, z } = placement.position;
        own.position = { x: rounded(x), y: rounded(y), z: rounded(z) };
        own.facing = placement.facing;
      }
      step(own, data);
    }
    return own;
  }

  /** A snapshot can come before the roster is whole, and the highest rate is then assumed. */
  get #hz(): number {
    return this.#joined?.roster.frameHz ?? MOST_HZ;
  }

  get #shownTick(): number {
    return toSubtick(this.#joined?.clock.shown ?? 0);
  }

  #status(): SeatStatus {
    const framesRun = this.#view.newest?.tick ?? 0;
    const heldUs = framesRun && Math.min(Math.round(nowUs() - this.#snapshotCameUs), 0xffff_ffff);
    const [loadedPercent, earlierSnapshots] = [this.loadedPercent, this.#view.earlier];
    return {
      loadedPercent,
      framesRun,
      earlierSnapshots,
      heldUs,
      response: 0n,
      pauseVote: 0,
      askWalls: this.#asksWalls,
    };
  }

  #resume(): void {
    this.#view.doubtAll();
    this.#walls.forgetPieces();
    this.#joined?.clock.forgetSnapshots();
  }

  #read({ body }: RoomRecord): void {
    if (body?.$case === 'arenaEvent' && this.#joined) this.#tell(body.value, this.#joined.roster);
    else if (body?.$case === 'roster' && !this.#joined) this.#begin(body.value);
    // The log of a resumed link begins with the roster too.
    else if (body && body.$case !== 'roster') throw new Error(`a record (${body.$case}) is out of place`);
  }

  #begin(roster: Roster): void {
    const { room, seats, frameHz: tickHz, arena } = roster;
    if (!tickHz || tickHz > MOST_HZ) throw new Error('a roster is impossible');
    if (!arena) {
      this.#end({ reason: 'wrong_kind_of_room', detail: 'the room is lockstep, and not an arena' });
      return;
    }
    if (this.seat !== undefined) seatIn(roster, this.seat);
    this.#joined = { roster, clock: new Clock(tickHz) };
    this.emit('joined', { room, seats: [...seats], rules: arena.rules, rulesVersion: arena.rulesVersion, tickHz });
  }

  #tell({ tick, number, body }: ArenaEvent, roster: Roster): void {
    if (!body || (number && number <= this.#lastEvent)) return;
    if (number) this.#lastEvent = number;
    const timeMs = (ticks: number) => (ticks * 1000) / roster.frameHz;
    const { $case, value } = body;
    switch ($case) {
      case 'game':
        this.emit('game', { timeMs: timeMs(tick), ...value });
        break;
      case 'presence':
        this.emit('presence', { seat: seatIn(roster, value.seat), presence: presenceOf(value.presence) });
        break;
      case 'seating':
        this.emit('seated', { ...seatNewcomer(roster, value, SEATS), takesOver: value.takesOver });
        break;
      case 'schema':
        this.#fields.takeSchema(value);
        break;
      case 'changes':
        this.#fields.takeChanges(value);
        break;
      case 'forget':
        this.#fields.forget(value, tick);
        break;
      case 'synced':
        this.#fields.noteSynced();
        break;
      case 'walls':
      case 'doors':
        if ($case === 'walls') this.#asksWalls = false;
        if (this.#walls.take(value)) this.emit('walls', this.#walls.walls as Walls);
        break;
      case 'claim':
        this.emit('claim', {
          command: Number(value.command),
          object: value.object,
          outcome: outcomeOf(value.outcome),
          contestMs: timeMs(value.contest) || undefined,
        });
        break;
      case 'dropped':
        if (!this.#dropsAhead.delete(Number(value.first))) this.#tellDropped(value);
        break;
      case 'missed':
        this.emit('missed', { events: Number(value) });
        break;
      case 'finished':
        this.emit('finished', { result: value.result, stored: !value.unstored });
    }
  }

  #tellDropped({ first, count }: DroppedCommands): void {
    this.#newestDrop = Math.max(this.#newestDrop, Number(first));
    this.emit('commandsDropped', { first: Number(first), count: Number(count) });
  }

  #note({ earlierInputs, lobby, snapshot, dropped }: RoomStatus): void {
    if (earlierInputs !== undefined) this.#earlierCommands = Number(earlierInputs);
    if (dropped && this.#joined && dropped.first > this.#newestDrop) {
      this.#dropsAhead.add(Number(dropped.first));
      this.#tellDropped(dropped);
    }
    if (snapshot.length) this.#takeSnapshot(snapshot);
    for (const change of this.#fields.drainChanges()) this.emit('changed', change as Change<Fields>);
    if (!this.#joined || this.#arrived) return;
    this.#arrived = this.#view.whole && (this.#fields.synced || !this.#view.newest?.hasFields);
    if (this.#arrived) this.emit('arrived', undefined);
    else if (!this.#view.newest) this.showLobby(lobby);
  }

  #takeSnapshot(packed: Uint8Array): void {
    const snapshot = readSnapshot(packed);
    const kept = keptTicks(this.#hz);
    if (!this.#view.take(snapshot, kept, (id, old, state) => this.#fields.noteState(id, old, state))) return;
    this.#fields.prune(snapshot.tick - kept);
    this.#snapshotCameUs = nowUs();
    this.#pending.splice(0, snapshot.commands - this.nextUnsettled);
    this.settle(this.#sentCommands - this.#pending.length);
    this.#joined?.clock.arrived(this.#snapshotCameUs, snapshot.tick);
  }

  #end(end: End, error?: Error): void {
    this.unlink();
    if (error) this.emit('error', error);
    this.emit('ended', end);
  }
}

/** Commands name times in 256ths of a tick, so that is what is drawn. */
function toSubtick(ticks: number): number {
  return Math.round(ticks * SUBTICKS) / SUBTICKS;
}

/** To a hundredth, as the room rounds the 32-bit float that it gets: halves go away from zero. */
function rounded(length: number): number {
  return (Math.sign(length) * Math.round(Math.abs(Math.fround(length)) * 100)) / 100;
}
