// Generated from sdk/typescript by `npm run embed`.
declare module '@tickshard/client/arena/client' {
import type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import { type JoinOptions, RoomClient } from '@tickshard/client/room';
import { type Walls } from '@tickshard/client/walls';
import type { AnyFields, ArenaEvents } from '@tickshard/client/arena/events';
import type { Entity } from '@tickshard/client/arena/track';
export interface CommandOptions {
    /** The entity that a shot in it hit on this client's screen. */
    target?: number | undefined;
    /** Moves the own entity, where the rules leave that to the client. */
    moveTo?: {
        position: Vector;
        facing: number;
    } | undefined;
}
/** `Fields` gives the type of each named field, of the entities and of the room. The client does not check it. */
export class ArenaClient<Fields = AnyFields> extends RoomClient<ArenaEvents<Fields>> {
    #private;
    private constructor();
    /**
     * Joins the seat of `token`, which takes over from any earlier client with it. With a spectator's token, the client
     * shows the view of the seat that it follows, and sends nothing.
     */
    static join<Fields = AnyFields>(token: string, options?: JoinOptions): ArenaClient<Fields>;
    /** The room's time at the last `advance`, by a clock that is kept in step with it. */
    get roomTimeMs(): number;
    /** The entity that this seat, or the one that a spectator follows, controls, as the room last gave it. */
    get own(): Entity | undefined;
    /** The walls of the room's map, once they have come. */
    get walls(): Walls | undefined;
    /** Has the client get the walls of the room's map, once the room has started. The event `walls` brings them. */
    wantWalls(): void;
    /** The number of the first command that the newest snapshot does not reflect. */
    get nextUnsettled(): number;
    /**
     * Moves the room's time and what is shown on to now, and returns how many commands to send: one for each of the
     * room's ticks, and none before it starts, for a spectator, or while a second's worth is unanswered.
     */
    advance(): number;
    /**
     * Sends a command of up to 512 bytes, as made at the last `advance`, and returns its number. They count from 0, and
     * on through a rejoin. Returns undefined and sends nothing unless the room is running, or while too much is waiting.
     */
    sendCommand(data: Uint8Array, { target, moveTo }?: CommandOptions): number | undefined;
    /** Those in view, oldest first, moving smoothly a little in the past: what to draw, and what shots are tested on. */
    entities(): Entity[];
    /** An entity as the room last gave it. */
    latest(id: number): Entity | undefined;
    /**
     * Reads a named field of an entity that this client gave out. It is undefined if the entity's kind has no such
     * field, or this client is not sent it. A number or a rotation is as it was at the entity's time, and is interpolated
     * if its field says so. A text, a list or a map is the newest that has come.
     */
    field<Name extends keyof Fields & string>(entity: Entity, name: Name): Fields[Name] | undefined;
    /**
     * Reads a named field of the room. Of a field for a side or an owner, it gives the value of this client's side or
     * seat. An interpolated field is as old as the `entities`, and any other is the newest that has come.
     */
    roomField<Name extends keyof Fields & string>(name: Name): Fields[Name] | undefined;
    /** The names of the fields that the rules have declared for a kind of entity, in their order. */
    fieldNames(kind: number): string[];
    /**
     * The own entity as it will be once the room has the commands that are under way: its latest state, changed by
     * `step` for the data of each. A position that a command has is applied before its step.
     */
    predict(step: (own: Entity, data: Uint8Array) => void): Entity | undefined;
}
}
declare module '@tickshard/client/arena/clock' {
/** How far back from the newest snapshot entities have to be kept. */
export function keptTicks(hz: number): number;
/** `now` is in microseconds. */
export class Clock {
    #private;
    /** In ticks, as of the last advance. */
    present: number;
    shown: number;
    constructor(hz: number);
    /** The room may have stood still, so the next snapshot sets the clock anew. */
    forgetSnapshots(): void;
    arrived(now: number, tick: number): void;
    /** Moves on to `now`, and returns how many commands that is worth. */
    advance(now: number, newestTick: number, roundTripMs: number): number;
}
}
declare module '@tickshard/client/arena/events' {
import type { ArenaSetup, Roster } from '@tickshard/client/generated/tickshard/v1/room';
import type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Newcomer, RoomEvents } from '@tickshard/client/room';
import type { Walls } from '@tickshard/client/walls';
import type { ClaimOutcome, Presence } from '@tickshard/client/wire/names';
import type { FieldValue } from '@tickshard/client/wire/values';
/** The named fields of a game that has not given their types. */
export type AnyFields = Record<string, FieldValue>;
/** A named field's new value. A test of `field` narrows the type of `value`. */
export type Change<Fields = AnyFields> = {
    [Name in keyof Fields]: {
        entity: number | undefined;
        field: Name;
        value: Fields[Name];
    };
}[keyof Fields];
export interface ArenaEvents<Fields = AnyFields> extends RoomEvents {
    /** The first event. */
    joined: Pick<Roster, 'room' | 'seats'> & Pick<ArenaSetup, 'rules' | 'rulesVersion'> & {
        tickHz: number;
    };
    /** This client has every entity in its view, with its named fields, and the room's fields. */
    arrived: undefined;
    /**
     * A named field has a new value. There is no `entity` for a field of the room. An entity that comes into view brings
     * one of these for each field that has been set.
     */
    changed: Change<Fields>;
    /** The walls of the room's map are there, or a door in them has been shut or opened. It needs `wantWalls`. */
    walls: Walls;
    /** A newcomer has got a seat. If it `takesOver`, it goes on with the entities of the seat's last player. */
    seated: Newcomer & {
        takesOver: boolean;
    };
    /** A game-defined event from the rules, with the room's time of it. */
    game: {
        timeMs: number;
        kind: number;
        data: Uint8Array;
    };
    /** Every seat is online until this says otherwise. */
    presence: {
        seat: number;
        presence: Presence;
    };
    /** How a command's claim fared, and if it was in a contest, the room's time when that was decided. */
    claim: {
        command: number;
        object: number;
        outcome: ClaimOutcome;
        contestMs: number | undefined;
    };
    /** These commands came faster than the room's ticks, as after a gap in the network, and had no effect. */
    commandsDropped: {
        first: number;
        count: number;
    };
    /** The client is to move its own entity on from here: it was given it, refused a move, or moved by the rules. */
    corrected: {
        position: Vector;
    };
    /** This many events were not kept while the seat had no client. */
    missed: {
        events: number;
    };
    /** The rules have ended the match. It is not `stored` if the server's store is failing. */
    finished: {
        result: Uint8Array;
        stored: boolean;
    };
}
}
declare module '@tickshard/client/arena/fields' {
import { type FieldChanges, type Schema } from '@tickshard/client/generated/tickshard/v1/state';
import { type FieldValue } from '@tickshard/client/wire/values';
import type { Change } from '@tickshard/client/arena/events';
import { type Entity } from '@tickshard/client/arena/track';
import { type View } from '@tickshard/client/arena/view';
export class NamedFields {
    #private;
    /** Whether the room has sent all values of the view once. */
    synced: boolean;
    constructor(view: View);
    takeSchema({ kinds, seat, side }: Schema): void;
    /** Notes which fields a snapshot has changed. With no `old` state, the entity is new in view. */
    noteState(id: number, old: Int32Array | undefined, state: Int32Array): void;
    takeChanges({ entity: id, kind, fields }: FieldChanges): void;
    noteSynced(): void;
    forget(id: number, tick: number): void;
    /** Frees the values of entities that are no longer drawn at the tick `oldest`. */
    prune(oldest: number): void;
    /** Takes the changes that the game has not been told of, each with its newest value. */
    drainChanges(): Change[];
    names(kind: number): string[];
    /** Reads a field of an entity as it was at a tick, which need not be whole. */
    get(entity: Entity, tick: number, name: string): FieldValue | undefined;
    /** Reads a field of the room. Only an interpolated field is read as it was at the tick `shown`. */
    getOfRoom(shown: number, name: string): FieldValue | undefined;
}
}
declare module '@tickshard/client/arena/track' {
import type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
/** Something in an arena, as far as this client may know it. */
export interface Entity {
    id: number;
    kind: number;
    /** A seat. */
    owner: number | undefined;
    side: number | undefined;
    position: Vector;
    /** In degrees. */
    facing: number;
    /** The sixteen numbered fields. One that is private to others is 0. The client's `field` reads a named one. */
    fields: Int32Array;
    /** The room's time at which it is known to have been so. */
    timeMs: number;
}
interface Sample {
    tick: number;
    /** The tick up to which the state before it is taken to have held. */
    since: number;
    state: Int32Array;
}
/** The state at or before a time. Unless the entity teleports next, also the one after, and the share of the way to it. */
export interface Around {
    earlier: Int32Array;
    later: Int32Array | undefined;
    share: number;
}
export class Track {
    #private;
    readonly id: number;
    /** The tick that the last difference was from. The room never goes back to an earlier one. */
    base: number;
    goneAt: number | undefined;
    constructor(id: number);
    /** The newest state, while the entity is in view. */
    get state(): Int32Array | undefined;
    stateOf(tick: number): Int32Array | undefined;
    /** `oldest` is the earliest tick that may yet be shown. */
    add({ tick, since, state }: Sample, oldest: number): void;
    latest(completeAt: number, hz: number): Entity | undefined;
    around(tick: number): Around | undefined;
    /** Between two states it is on its way, unless it teleported, and has the earlier one's fields. */
    at(tick: number, hz: number): Entity | undefined;
}
export function entityOf(id: number, state: Int32Array, timeMs: number): Entity;
export {};
}
declare module '@tickshard/client/arena/view' {
import { type Snapshot } from '@tickshard/client/wire/snapshot';
import { type Around, type Entity } from '@tickshard/client/arena/track';
/** More entities than a room can have. */
export const MOST_ENTITIES = 200000;
/** It is given an entity's last state, if that was in view, and its new one. */
type StateListener = (id: number, old: Int32Array | undefined, state: Int32Array) => void;
export class View {
    #private;
    newest: Snapshot | undefined;
    /** Bit n: the snapshot of n + 1 ticks before it was taken too. */
    earlier: number;
    /** Takes a snapshot, unless it has a newer. `keptTicks` is how far back entities may yet be shown. */
    take(snapshot: Snapshot, keptTicks: number, onState: StateListener): boolean;
    /** A resumed link sends the whole view again, and does not know what has left it meanwhile. */
    doubtAll(): void;
    /** Whether it has as many entities as are in view. */
    get whole(): boolean;
    latestState(id: number): Int32Array | undefined;
    latestStates(): [id: number, state: Int32Array][];
    around(id: number, tick: number): Around | undefined;
    latest(id: number, hz: number): Entity | undefined;
    /** Every entity as it was at a tick, which need not be whole. */
    at(tick: number, hz: number): Entity[];
}
export {};
}
declare module '@tickshard/client/emitter' {
export class Emitter<Events extends {
    error: Error;
}> {
    #private;
    /** Calls `listener` at each event of this type. Returns a function that stops that. */
    on<Type extends keyof Events>(type: Type, listener: (event: Events[Type]) => void): () => void;
}
}
declare module '@tickshard/client/generated/tickshard/v1/room' {
import { type FieldChanges, type Schema } from '@tickshard/client/generated/tickshard/v1/state';
import { type Relocation, type ShutDoors, type Vector, type WallsPiece } from '@tickshard/client/generated/tickshard/v1/stream';
/** Messages on the link. docs/protocol.md gives the packets that carry them, over UDP or a stream. */
/** How far a seat takes part. */
export const Presence: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    /** ONLINE - It plays. Every seat does until a frame says otherwise. */
    readonly ONLINE: 1;
    /** OFFLINE - It was not ready at the start, or has run no frame for too long. The room does not wait for it. */
    readonly OFFLINE: 2;
    /** AWAY - It is too far behind to play, and is waited for. */
    readonly AWAY: 3;
    /** LEFT - It has left for good. */
    readonly LEFT: 4;
    /** DROPPED - In an arena: nothing has been heard from it for a moment. It stays in the game, and is waited for. */
    readonly DROPPED: 5;
    /** JOINING - It is new to a running room, and has yet to get ready and catch up. No verdict waits for it. */
    readonly JOINING: 6;
};
export type Presence = typeof Presence[keyof typeof Presence];
export namespace Presence {
    type UNKNOWN = typeof Presence.UNKNOWN;
    type ONLINE = typeof Presence.ONLINE;
    type OFFLINE = typeof Presence.OFFLINE;
    type AWAY = typeof Presence.AWAY;
    type LEFT = typeof Presence.LEFT;
    type DROPPED = typeof Presence.DROPPED;
    type JOINING = typeof Presence.JOINING;
}
/** How far the seats' reports of the end match. */
export const Agreement: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    /** DISPUTED - No report has a majority on every side. */
    readonly DISPUTED: 1;
    /** MAJORITY - More than half of each side's reports match. */
    readonly MAJORITY: 2;
    /** AGREED - All reports match. */
    readonly AGREED: 3;
    /** RULED - An arena's rules, or a lockstep room's referee, gave the result. */
    readonly RULED: 4;
    /** UNCONFIRMED - A side that was still playing has not confirmed the others' reports. There is no result. */
    readonly UNCONFIRMED: 5;
};
export type Agreement = typeof Agreement[keyof typeof Agreement];
export namespace Agreement {
    type UNKNOWN = typeof Agreement.UNKNOWN;
    type DISPUTED = typeof Agreement.DISPUTED;
    type MAJORITY = typeof Agreement.MAJORITY;
    type AGREED = typeof Agreement.AGREED;
    type RULED = typeof Agreement.RULED;
    type UNCONFIRMED = typeof Agreement.UNCONFIRMED;
}
/** What became of a claim. */
export const ClaimOutcome: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    /** LOST - Another was made first. */
    readonly LOST: 1;
    /** WON - It was made first. */
    readonly WON: 2;
    /** LATE - It came after the window had closed, or its object had gone. */
    readonly LATE: 3;
    /** OUT_OF_REACH - Its object was too far off, or behind a wall. */
    readonly OUT_OF_REACH: 4;
};
export type ClaimOutcome = typeof ClaimOutcome[keyof typeof ClaimOutcome];
export namespace ClaimOutcome {
    type UNKNOWN = typeof ClaimOutcome.UNKNOWN;
    type LOST = typeof ClaimOutcome.LOST;
    type WON = typeof ClaimOutcome.WON;
    type LATE = typeof ClaimOutcome.LATE;
    type OUT_OF_REACH = typeof ClaimOutcome.OUT_OF_REACH;
}
/** Why a room, or one link to it, ended. */
export const EndReason: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    /** FINISHED - The room was played to its verdict. */
    readonly FINISHED: 1;
    /** NOBODY_CAME - Aborted: nobody joined in time. */
    readonly NOBODY_CAME: 2;
    /** SIDE_SHORT - Aborted: too few of a side were ready in time. */
    readonly SIDE_SHORT: 3;
    /** ALL_OFFLINE - Aborted: every seat went offline or left. */
    readonly ALL_OFFLINE: 4;
    /** NO_PROGRESS - Aborted: no seat acknowledged a frame for too long. */
    readonly NO_PROGRESS: 5;
    /** TIME_LIMIT - Aborted: the room reached its longest playing time. */
    readonly TIME_LIMIT: 6;
    /** SHUTDOWN - Aborted: the server is stopping. */
    readonly SHUTDOWN: 7;
    /** REPLACED - This link only: the seat was joined again. */
    readonly REPLACED: 8;
    /** TOO_FAR_BEHIND - This link only: the frames that it needs are neither in memory nor in the replay. */
    readonly TOO_FAR_BEHIND: 9;
    /** MALFORMED - This link only: it carried something that is not this protocol. */
    readonly MALFORMED: 10;
    /** BAD_TOKEN - The server knows no such seat, or the token is wrong. Clients report it; it is never sent. */
    readonly BAD_TOKEN: 11;
    /**
     * UNSUPPORTED_VERSION - This link only: the server does not speak the client's version, or the room uses something
     * that the client's revision lacks.
     */
    readonly UNSUPPORTED_VERSION: 12;
    /** TIMED_OUT - The server does not answer. Clients report it; it is never sent. */
    readonly TIMED_OUT: 13;
    /** KICKED - This link only: the backend removed, replaced or barred the player. */
    readonly KICKED: 14;
    /** CANCELLED - Aborted: the backend stopped the room. */
    readonly CANCELLED: 15;
    /** WRONG_GAME_VERSION - This link only: the room is for another version of the game. */
    readonly WRONG_GAME_VERSION: 16;
    /** LEFT - This link only: the seat has left for good. */
    readonly LEFT: 17;
    /** NO_REJOIN - This link only: the seat went offline, in a room that takes nobody back. */
    readonly NO_REJOIN: 18;
    /** DAMAGED - A replay is cut short or damaged. Clients report it; it is never sent. */
    readonly DAMAGED: 19;
    /** RULES_FAILED - Aborted: an arena's rules panicked. */
    readonly RULES_FAILED: 20;
    /** WRONG_KIND_OF_ROOM - This client is for the other kind of room. Clients report it; it is never sent. */
    readonly WRONG_KIND_OF_ROOM: 21;
    /** CRASHED - Aborted: the server died. Only results and replays have it. */
    readonly CRASHED: 22;
    /** OVERLOADED - Aborted: when its first seat joined, the server had no time left for it. */
    readonly OVERLOADED: 23;
};
export type EndReason = typeof EndReason[keyof typeof EndReason];
export namespace EndReason {
    type UNKNOWN = typeof EndReason.UNKNOWN;
    type FINISHED = typeof EndReason.FINISHED;
    type NOBODY_CAME = typeof EndReason.NOBODY_CAME;
    type SIDE_SHORT = typeof EndReason.SIDE_SHORT;
    type ALL_OFFLINE = typeof EndReason.ALL_OFFLINE;
    type NO_PROGRESS = typeof EndReason.NO_PROGRESS;
    type TIME_LIMIT = typeof EndReason.TIME_LIMIT;
    type SHUTDOWN = typeof EndReason.SHUTDOWN;
    type REPLACED = typeof EndReason.REPLACED;
    type TOO_FAR_BEHIND = typeof EndReason.TOO_FAR_BEHIND;
    type MALFORMED = typeof EndReason.MALFORMED;
    type BAD_TOKEN = typeof EndReason.BAD_TOKEN;
    type UNSUPPORTED_VERSION = typeof EndReason.UNSUPPORTED_VERSION;
    type TIMED_OUT = typeof EndReason.TIMED_OUT;
    type KICKED = typeof EndReason.KICKED;
    type CANCELLED = typeof EndReason.CANCELLED;
    type WRONG_GAME_VERSION = typeof EndReason.WRONG_GAME_VERSION;
    type LEFT = typeof EndReason.LEFT;
    type NO_REJOIN = typeof EndReason.NO_REJOIN;
    type DAMAGED = typeof EndReason.DAMAGED;
    type RULES_FAILED = typeof EndReason.RULES_FAILED;
    type WRONG_KIND_OF_ROOM = typeof EndReason.WRONG_KIND_OF_ROOM;
    type CRASHED = typeof EndReason.CRASHED;
    type OVERLOADED = typeof EndReason.OVERLOADED;
}
/** The text of a seat token is this message in unpadded base64url. */
export interface SeatToken {
    /** The server's host name or IP address, and its port. */
    address: string;
    shard: number;
    room: bigint;
    /** A number from 1,024 on stands for a spectator. */
    seat: number;
    secret: Uint8Array;
    /** Other hosts of the cluster. If the first does not answer, any of these says where the room is. */
    otherHosts: string[];
}
/**
 * An entry of a room's log. All seats of a lockstep room get the same log. In an arena, each seat
 * has its own.
 */
export interface RoomRecord {
    body: {
        $case: "frame";
        value: Frame;
    } | //
    /** The roster is always the first record. */
    {
        $case: "roster";
        value: Roster;
    } | //
    /** There is one loadout for each seat, when it becomes ready. It belongs to the next frame. */
    {
        $case: "loadout";
        value: Loadout;
    } | //
    /** Only a replay has this, as its last record. */
    {
        $case: "end";
        value: End;
    } | {
        $case: "arenaEvent";
        value: ArenaEvent;
    } | //
    /**
     * The checksum of the state after the preceding tick. Only an arena's replay has it, once a
     * second and at the end.
     */
    {
        $case: "arenaChecksum";
        value: number;
    } | //
    /** These follow the roster at once, one for each of its seats that has data or an account. */
    {
        $case: "seatData";
        value: SeatData;
    } | //
    /** It belongs to the next frame. */
    {
        $case: "seating";
        value: Seating;
    } | //
    /** Only lockstep has this. It comes between two frames. */
    {
        $case: "pause";
        value: Pause;
    } | undefined;
}
export interface Roster {
    frameHz: number;
    seats: Seat[];
    room: bigint;
    /** If this is empty, a client of any version may join. */
    gameVersion: string;
    /** Frames whose index is a multiple of this are checked. */
    checkEvery: number;
    /** A monster's group is its id modulo this. */
    monsterGroups: number;
    /** A seat that is more frames behind than this is away. */
    awayFrames: number;
    /** This is present if the room is an arena. The three fields above then mean nothing. */
    arena: ArenaSetup | undefined;
    /** The room's data as JSON, or empty for none. An arena's clients are not sent it. */
    data: string;
    /** How many `seat_data` records follow this one. */
    seatDataCount: number;
}
export interface Seat {
    zone: number;
    player: bigint;
    side: number;
}
export interface SeatData {
    seat: number;
    /** JSON, or empty for none. */
    data: string;
    /** The player's account, if that is not its id in decimal. Only an arena's replay has it. */
    account: string;
}
/**
 * A player gets a seat after the room was created. The seat is either the one after the last so
 * far, or one that another player had. From here on it is not ready, and it is online until a
 * `PresenceChange` says otherwise.
 */
export interface Seating {
    seat: number;
    player: Seat | undefined;
    /** JSON, or empty for none. An arena's clients are not sent it. */
    data: string;
    /** The player goes on with the character of the seat's last player. */
    takesOver: boolean;
    /** As in `SeatData`. */
    account: string;
}
/** The state of the pause, at each change. No frame comes while the room is paused. */
export interface Pause {
    paused: boolean;
    /** The backend has asked for this pause, so votes cannot end it. */
    byBackend: boolean;
    /** The seats that vote for a pause. */
    voters: number[];
    /** What is left of the room's budget for pauses. */
    leftMs: number;
    /** How many pauses have ended. See `SeatStatus.pause_vote`. */
    ended: number;
}
export interface Loadout {
    seat: number;
    payload: Uint8Array;
}
/**
 * Frames count from 1 in the order of the log. Frame n ends at floor(n * 1,000,000 / frame_hz)
 * microseconds.
 */
export interface Frame {
    seed: number;
    /** Packed inputs. */
    inputs: Uint8Array;
    events: FrameEvent[];
}
export interface FrameEvent {
    body: {
        $case: "presence";
        value: PresenceChange;
    } | //
    /** Only the last frame has the verdict. */
    {
        $case: "verdict";
        value: Verdict;
    } | //
    /**
     * The host of a seat's character. It is sent when the player stops hosting it, and at each
     * change until the player has it back.
     */
    {
        $case: "characterHost";
        value: HostChange;
    } | //
    /** The host of a group of monsters. */
    {
        $case: "monsterHost";
        value: HostChange;
    } | undefined;
}
export interface PresenceChange {
    seat: number;
    presence: Presence;
}
/** Who may send inputs for a character or a group of monsters, starting with this frame's inputs. */
export interface HostChange {
    /** The seat whose character it is, or the group. */
    subject: number;
    /**
     * If this is absent, nobody hosts the subject. A character that is back with its player has its
     * own seat here.
     */
    host?: number | undefined;
}
export interface Verdict {
    agreement: Agreement;
    /** The report that was accepted. It is empty if the verdict is disputed. */
    result: Uint8Array;
    /** The seats whose report differs from the accepted one. */
    dissenters: number[];
    /** The server's store is failing, so the backend may never hear of this result. */
    unstored: boolean;
}
/** An entry of a seat's log, which starts afresh with each link. */
export interface SeatRecord {
    body: {
        $case: "input";
        value: Input;
    } | //
    /** The loadout. */
    {
        $case: "ready";
        value: Uint8Array;
    } | //
    /** The game's result, as this client saw it. */
    {
        $case: "report";
        value: Uint8Array;
    } | {
        $case: "check";
        value: Check;
    } | //
    /** Gives the seat up for good. Nothing after it is read. */
    {
        $case: "leave";
        value: LeaveRoom;
    } | //
    /** An arena takes commands in place of inputs, checks and reports. */
    {
        $case: "command";
        value: Command;
    } | undefined;
}
export interface Input {
    kind: number;
    data: Uint8Array;
    /**
     * If this is set, a newer replaceable input of the same kind and actor supersedes this one while
     * both are queued.
     */
    replaceable: boolean;
    /** If this is absent, the actor is the sender's own character. */
    actor: {
        $case: "seat";
        value: number;
    } | {
        $case: "monster";
        value: number;
    } | undefined;
}
/**
 * A client's results for the frames since the last checked one. The room compares them between
 * seats, and does not relay them.
 */
export interface Check {
    /**
     * A checked frame. Before a report of the end, it is instead the last frame that the client ran,
     * so that the facts up to there are compared too.
     */
    frame: number;
    /** The checksum of the game's state after that frame. */
    checksum?: bigint | undefined;
    /** There are at most 128 facts. */
    facts: Fact[];
}
export interface Fact {
    frame: number;
    kind: number;
    value: bigint;
}
export interface LeaveRoom {
}
export interface ArenaSetup {
    rules: string;
    rulesVersion: string;
    rewindMs: number;
    claimWindowMs: number;
    attackerFirst: boolean;
    /** Only the replay has the seed; clients are not sent it. */
    seed: bigint;
    /** The key that the room was created with. Only the replay has it. */
    key?: string | undefined;
    /** The name of the room type's map, if it has one. Only the replay has it. */
    map: string;
}
/** One tick's worth of what a player does. Times are the room's, in 256ths of a tick. */
export interface Command {
    data: Uint8Array;
    /** The time at which the client was drawing the other entities. */
    seen: number;
    /** The time at which the command was made. */
    made: number;
    /** The entity that the command hit on the client's screen, or 0. */
    target: number;
    /** Where a client that moves its own entity has put it. */
    placement: Placement | undefined;
}
export interface Placement {
    position: Vector | undefined;
    facing: number;
    /** The latest epoch of a snapshot that the client has acted on. */
    epoch: number;
}
export interface AppliedCommand {
    seat: number;
    /** The command's number among the seat's commands, from 0. */
    number: bigint;
    /** Here `seen` and `made` are the times that the room allowed, and count back from this tick. */
    command: Command | undefined;
    /** How much further in the past the client's `seen` was than the room allowed. */
    seenBeyond: number;
}
export interface ArenaEvent {
    tick: number;
    body: {
        $case: "game";
        value: GameEvent;
    } | {
        $case: "presence";
        value: PresenceChange;
    } | {
        $case: "claim";
        value: ClaimAnswer;
    } | {
        $case: "dropped";
        value: DroppedCommands;
    } | //
    /** This many events were discarded while the seat had no client. */
    {
        $case: "missed";
        value: bigint;
    } | //
    /** The last event, with the rules' result. */
    {
        $case: "finished";
        value: Verdict;
    } | {
        $case: "seating";
        value: Seating;
    } | //
    /** This comes at each change, and on a new link if any door has been shut. */
    {
        $case: "doors";
        value: ShutDoors;
    } | //
    /** The next five are about this link alone, and a later link does not get them. */
    {
        $case: "schema";
        value: Schema;
    } | {
        $case: "changes";
        value: FieldChanges;
    } | //
    /** This entity has left the view. Its fields that have no slot are empty from this tick on. */
    {
        $case: "forget";
        value: number;
    } | //
    /** The fields of the whole view have now been sent once. */
    {
        $case: "synced";
        value: boolean;
    } | //
    /** If the room has no map, there is one piece, which is empty. */
    {
        $case: "walls";
        value: WallsPiece;
    } | undefined;
    /**
     * A seat's events count from 1, and one that comes again on a resumed link has the same number.
     * It is 0 for an event that only tells a new link how things stand.
     */
    number: bigint;
}
export interface GameEvent {
    kind: number;
    data: Uint8Array;
}
export interface ClaimAnswer {
    command: bigint;
    object: number;
    outcome: ClaimOutcome;
    /** The tick at which the contest was decided, if it took part in one. */
    contest: number;
}
/** Commands that came faster than the ticks. */
export interface DroppedCommands {
    first: bigint;
    count: bigint;
}
/** What a room says outside its log. It is repeated for as long as it holds. */
export interface RoomStatus {
    /**
     * How many inputs or commands the room took from this seat over earlier links. It is sent until
     * the client acknowledges anything.
     */
    earlierInputs?: bigint | undefined;
    /**
     * While the room waits, this has one byte for each seat: 0 to 100 for the percent loaded, 254 for
     * ready, and 255 for not joined.
     */
    lobby: Uint8Array;
    /** The client proves that it receives at a new address by returning this as `response`. */
    challenge: bigint;
    end: End | undefined;
    /**
     * The last frame that this client is allowed to have. It is sent only while much of the log has
     * yet to be sent.
     */
    newestFrame: number;
    /** An arena's packed snapshot. Unlike the other fields, it is never repeated. */
    snapshot: Uint8Array;
    /**
     * The commands that an arena dropped last. This is repeated until the client acknowledges the
     * event about them.
     */
    dropped: DroppedCommands | undefined;
    /** The room goes on in another process, where the client is to resume its link. */
    moved: Relocation | undefined;
}
/** What a client says outside its log, in every datagram for as long as it holds. */
export interface SeatStatus {
    loadedPercent: number;
    response: bigint;
    /**
     * How many frames the game has run. In an arena, it is the tick of the newest snapshot that the
     * client has.
     */
    framesRun: number;
    /** Bit n is set if the client also has the snapshot of n + 1 ticks before that. */
    earlierSnapshots: number;
    /** How long the client has had the newest snapshot. */
    heldUs: number;
    /**
     * To vote for a pause in lockstep, this is the latest `Pause.ended` plus 1. So a vote lapses when
     * its pause ends.
     */
    pauseVote: number;
    /** In an arena, this asks for the walls of the map. They are sent once on each link. */
    askWalls: boolean;
}
export interface End {
    reason: EndReason;
    /** An explanation for people, in English. */
    detail: string;
}
}
declare module '@tickshard/client/generated/tickshard/v1/state' {
/** The named fields of an arena. docs/protocol.md says how they travel. */
export const FieldType: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    readonly BOOL: 1;
    readonly INT: 2;
    readonly LONG: 3;
    readonly FLOAT: 4;
    readonly ROTATION: 5;
    readonly TEXT: 6;
    readonly BYTES: 7;
    readonly LIST: 8;
    readonly MAP: 9;
};
export type FieldType = typeof FieldType[keyof typeof FieldType];
export namespace FieldType {
    type UNKNOWN = typeof FieldType.UNKNOWN;
    type BOOL = typeof FieldType.BOOL;
    type INT = typeof FieldType.INT;
    type LONG = typeof FieldType.LONG;
    type FLOAT = typeof FieldType.FLOAT;
    type ROTATION = typeof FieldType.ROTATION;
    type TEXT = typeof FieldType.TEXT;
    type BYTES = typeof FieldType.BYTES;
    type LIST = typeof FieldType.LIST;
    type MAP = typeof FieldType.MAP;
}
/** Who is sent a field. */
export const FieldAccess: {
    readonly PUBLIC: 0;
    /** SIDE - The entity's side, and its owner. */
    readonly SIDE: 1;
    readonly OWNER: 2;
};
export type FieldAccess = typeof FieldAccess[keyof typeof FieldAccess];
export namespace FieldAccess {
    type PUBLIC = typeof FieldAccess.PUBLIC;
    type SIDE = typeof FieldAccess.SIDE;
    type OWNER = typeof FieldAccess.OWNER;
}
/** The fields that an arena's rules have declared. */
export interface Schema {
    kinds: KindSchema[];
    /** The seat whose view this link shows, and its side. */
    seat: number;
    side: number;
}
export interface KindSchema {
    /** The entities of kind 4,294,967,295 hold the room's own fields. */
    kind: number;
    fields: FieldSchema[];
}
export interface FieldSchema {
    name: string;
    type: FieldType;
    access: FieldAccess;
    /** Each float in the field is its number of steps divided by this. */
    stepsPerUnit: number;
    /**
     * If this is present, the field is that one of the sixteen numbers in the entity's snapshots.
     * Otherwise it comes in `FieldChanges`.
     */
    slot?: number | undefined;
    /** A client should interpolate this float or rotation as it does a position. */
    interpolated: boolean;
}
export interface FieldChanges {
    entity: number;
    fields: FieldChange[];
    /** The entity's kind. It is here because the snapshot that brings the entity may come later. */
    kind: number;
}
export interface FieldChange {
    /** The field's index in its `KindSchema`. */
    field: number;
    patch: Patch | undefined;
    /** The patch applies to an empty value, and not to the one that the client has. */
    fromEmpty: boolean;
}
/** A new value. For a list or a map, it is the difference from the old one. */
export interface Patch {
    body: {
        $case: "flag";
        value: boolean;
    } | {
        $case: "int";
        value: number;
    } | {
        $case: "long";
        value: bigint;
    } | {
        $case: "steps";
        value: number;
    } | {
        $case: "rotation";
        value: number;
    } | {
        $case: "text";
        value: string;
    } | {
        $case: "data";
        value: Uint8Array;
    } | {
        $case: "list";
        value: ListPatch;
    } | {
        $case: "map";
        value: MapPatch;
    } | undefined;
}
/** The splices are in ascending order, and do not overlap. */
export interface ListPatch {
    splices: Splice[];
}
export interface Splice {
    /** How many items of the old list stay before this splice, counted from the end of the last one. */
    keep: number;
    /** How many items then go. */
    remove: number;
    /** The items that come in their place, each as a patch of an empty value. */
    insert: Patch[];
}
export interface MapPatch {
    /** Each patch applies to the key's old value, or to an empty one. */
    put: Map<string, Patch>;
    remove: string[];
}
export interface MapPatch_PutEntry {
    key: string;
    value: Patch | undefined;
}
}
declare module '@tickshard/client/generated/tickshard/v1/stream' {
/** Messages on the stream (TCP). docs/protocol.md gives their framing and order. */
export const EntryState: {
    readonly UNKNOWN: 0;
    readonly WAITING: 1;
    /** ACCEPTING - A match is found, and all its players have to accept it. */
    readonly ACCEPTING: 2;
    /** MATCHED - An entry ends once, in one of these three. */
    readonly MATCHED: 3;
    readonly CANCELLED: 4;
    readonly EXPIRED: 5;
};
export type EntryState = typeof EntryState[keyof typeof EntryState];
export namespace EntryState {
    type UNKNOWN = typeof EntryState.UNKNOWN;
    type WAITING = typeof EntryState.WAITING;
    type ACCEPTING = typeof EntryState.ACCEPTING;
    type MATCHED = typeof EntryState.MATCHED;
    type CANCELLED = typeof EntryState.CANCELLED;
    type EXPIRED = typeof EntryState.EXPIRED;
}
/** Why something was refused, or a stream closed. */
export const Reason: {
    /** UNKNOWN - One that this client does not know. */
    readonly UNKNOWN: 0;
    /** MALFORMED - The bytes are not this protocol, or a message came out of turn. */
    readonly MALFORMED: 1;
    /** UNSUPPORTED_VERSION - The server does not speak the client's protocol version. */
    readonly UNSUPPORTED_VERSION: 2;
    /** TOO_LARGE - A batch, profile, path or message is over its size limit. */
    readonly TOO_LARGE: 3;
    /** RATE_LIMITED - Too many messages, bytes or connections. */
    readonly RATE_LIMITED: 4;
    /** TIMED_OUT - No login, no ready, or no sign of life in time. */
    readonly TIMED_OUT: 5;
    /** SLOW_READER - The client does not read what it is sent. */
    readonly SLOW_READER: 6;
    /** REPLACED - The same player logged in again. */
    readonly REPLACED: 7;
    /** LOGGED_OUT - The client logged out. */
    readonly LOGGED_OUT: 8;
    /** SHUTDOWN - The server is stopping. */
    readonly SHUTDOWN: 9;
    /** OVERLOADED - The server is too busy; try again. */
    readonly OVERLOADED: 10;
    /** BAD_TICKET - The ticket is malformed or not signed with a known key. */
    readonly BAD_TICKET: 11;
    /** TICKET_EXPIRED - The ticket is past its time; get a new one. */
    readonly TICKET_EXPIRED: 12;
    /** NOT_FOUND - No such scene, line or player. */
    readonly NOT_FOUND: 13;
    /** FULL - The line, or every line of the scene, is full. */
    readonly FULL: 14;
    /** SIGNED - The name or attribute is signed into the ticket. */
    readonly SIGNED: 15;
    /** OUT_OF_BOUNDS - A position is not finite or is outside the scene. */
    readonly OUT_OF_BOUNDS: 16;
    /** TOO_FAST - A move is faster than the scene's top speed. */
    readonly TOO_FAST: 17;
    /** DISCONNECTED - The connection broke. */
    readonly DISCONNECTED: 18;
    /** BUSY - A transfer is under way, or the player has another entry. */
    readonly BUSY: 19;
    /** NOT_ALLOWED - The player may not go there, or may not move those others. */
    readonly NOT_ALLOWED: 20;
    /** CONDITION - A condition of entry is not met. */
    readonly CONDITION: 21;
    /** OUT_OF_REACH - The player does not stand at the portal or NPC. */
    readonly OUT_OF_REACH: 22;
    /** CANCELLED - The player moved, or was moved, during the cast. Or an entry was cancelled. */
    readonly CANCELLED: 23;
    /** KICKED - The backend removed the player. */
    readonly KICKED: 24;
    /** BARRED - The backend has barred the player for a time. */
    readonly BARRED: 25;
    /** GONE - The login that was to be resumed has ended; log in again. */
    readonly GONE: 26;
    /** VETOED - The scene's rules forbade it. */
    readonly VETOED: 27;
    /** RULES_FAILED - The scene's rules panicked, twice running. */
    readonly RULES_FAILED: 28;
    /** LINK_ENDED - The link that the stream carried has ended, or has moved to another stream. */
    readonly LINK_ENDED: 29;
    /** ELSEWHERE - The player's zone is on another host, to which it has been redirected. */
    readonly ELSEWHERE: 30;
    /** OFF_MAP - A move goes through a wall or a shut door, or ends too far over or under the floor. */
    readonly OFF_MAP: 31;
};
export type Reason = typeof Reason[keyof typeof Reason];
export namespace Reason {
    type UNKNOWN = typeof Reason.UNKNOWN;
    type MALFORMED = typeof Reason.MALFORMED;
    type UNSUPPORTED_VERSION = typeof Reason.UNSUPPORTED_VERSION;
    type TOO_LARGE = typeof Reason.TOO_LARGE;
    type RATE_LIMITED = typeof Reason.RATE_LIMITED;
    type TIMED_OUT = typeof Reason.TIMED_OUT;
    type SLOW_READER = typeof Reason.SLOW_READER;
    type REPLACED = typeof Reason.REPLACED;
    type LOGGED_OUT = typeof Reason.LOGGED_OUT;
    type SHUTDOWN = typeof Reason.SHUTDOWN;
    type OVERLOADED = typeof Reason.OVERLOADED;
    type BAD_TICKET = typeof Reason.BAD_TICKET;
    type TICKET_EXPIRED = typeof Reason.TICKET_EXPIRED;
    type NOT_FOUND = typeof Reason.NOT_FOUND;
    type FULL = typeof Reason.FULL;
    type SIGNED = typeof Reason.SIGNED;
    type OUT_OF_BOUNDS = typeof Reason.OUT_OF_BOUNDS;
    type TOO_FAST = typeof Reason.TOO_FAST;
    type DISCONNECTED = typeof Reason.DISCONNECTED;
    type BUSY = typeof Reason.BUSY;
    type NOT_ALLOWED = typeof Reason.NOT_ALLOWED;
    type CONDITION = typeof Reason.CONDITION;
    type OUT_OF_REACH = typeof Reason.OUT_OF_REACH;
    type CANCELLED = typeof Reason.CANCELLED;
    type KICKED = typeof Reason.KICKED;
    type BARRED = typeof Reason.BARRED;
    type GONE = typeof Reason.GONE;
    type VETOED = typeof Reason.VETOED;
    type RULES_FAILED = typeof Reason.RULES_FAILED;
    type LINK_ENDED = typeof Reason.LINK_ENDED;
    type ELSEWHERE = typeof Reason.ELSEWHERE;
    type OFF_MAP = typeof Reason.OFF_MAP;
}
export interface ClientBatch {
    messages: ClientMessage[];
}
export interface ClientMessage {
    body: {
        $case: "login";
        value: Login;
    } | {
        $case: "ready";
        value: Ready;
    } | {
        $case: "report";
        value: Report;
    } | //
    /** Replaces the profile, except for the values that are signed into the ticket. */
    {
        $case: "profile";
        value: Profile;
    } | {
        $case: "post";
        value: Post;
    } | {
        $case: "pong";
        value: Pong;
    } | {
        $case: "logout";
        value: Logout;
    } | {
        $case: "transfer";
        value: Transfer;
    } | //
    /** These three are for a stream that carries a room, and has no login. */
    {
        $case: "askChallenge";
        value: AskChallenge;
    } | {
        $case: "proof";
        value: SeatProof;
    } | {
        $case: "packet";
        value: Uint8Array;
    } | //
    /**
     * The same number as `Pong.last_message`. Send it as soon as a numbered `Message` has come,
     * since the sender's receipt waits for it.
     */
    {
        $case: "received";
        value: bigint;
    } | //
    /** Asks for the walls of the scene's map. They are sent once for each `Placed` that is no jump. */
    {
        $case: "askWalls";
        value: boolean;
    } | {
        $case: "lobby";
        value: LobbyRequest;
    } | undefined;
}
export interface Login {
    credential: //
    /** A JWT from the studio's backend. */
    {
        $case: "ticket";
        value: string;
    } | //
    /** Only a server in development mode accepts this. */
    {
        $case: "development";
        value: DevelopmentLogin;
    } | //
    /** Continues a login whose stream dropped. The other fields are then ignored. */
    {
        $case: "resume";
        value: Resume;
    } | //
    /** The pass from a `Redirect`. */
    {
        $case: "pass";
        value: Uint8Array;
    } | undefined;
    /**
     * With 0, the player enters the scene where it last was, or else the first main scene of the
     * server's table.
     */
    scene: number;
    /** With 0, the player enters the fullest line that has room. */
    line: number;
    profile: Profile | undefined;
    /** The player enters no scene, and is placed in scene 0. It sees nobody, and cannot transfer. */
    noScene: boolean;
}
export interface DevelopmentLogin {
    zone: number;
    player: bigint;
}
export interface Resume {
    /** The `resume_token` of a `Placed`. */
    token: string;
    /** The highest `Message.number` that the client has. */
    lastMessage: bigint;
    /**
     * The latest visit that the client knows of, and the number of this attempt to resume it, from 1.
     * By these, the server keeps a slow attempt from replacing a later one. A new process leaves both
     * 0.
     */
    visit: number;
    attempt: number;
}
/** The game has taken a `Placed`, and has loaded its map. */
export interface Ready {
    visit: number;
}
/** The server answers with `placed`, perhaps after `casting`, or with `transfer_refused`. */
export interface Transfer {
    destination: //
    /** A portal, NPC or minimap point of the player's scene. */
    {
        $case: "portal";
        value: number;
    } | {
        $case: "scene";
        value: SceneChoice;
    } | //
    /** Goes back to the last main scene. */
    {
        $case: "back";
        value: boolean;
    } | undefined;
    /** A team's leader sets this to take along all members who are logged in. */
    team: boolean;
}
export interface SceneChoice {
    /** 0 means the scene that the player is in. */
    scene: number;
    /** 0 means any line. */
    line: number;
    /** If this is absent, the guild is the player's own. */
    guild?: bigint | undefined;
}
/** Where the player is now. */
export interface Report {
    position: Vector | undefined;
    /** The direction that the player faces, in degrees. */
    facing: number;
    stopped: boolean;
    /** The points still to walk, the target last. */
    path: Vector[];
    /** The speed along the path, in units a second. */
    speed: number;
    /**
     * How many `Correction`s the game has taken since the last `Placed`. A report that names too few
     * was in flight when an earlier one was refused, and is ignored. If this is absent, the server
     * checks every report.
     */
    corrections?: number | undefined;
}
export interface Vector {
    x: number;
    y: number;
    z: number;
}
export interface Profile {
    name: string;
    attributes: Map<string, Attribute>;
    /** The server sets these two. */
    dropped: boolean;
    inBattle: boolean;
}
export interface Profile_AttributesEntry {
    key: string;
    value: Attribute | undefined;
}
export interface Attribute {
    value: {
        $case: "integer";
        value: bigint;
    } | {
        $case: "text";
        value: string;
    } | {
        $case: "flag";
        value: boolean;
    } | {
        $case: "number";
        value: number;
    } | undefined;
}
/** A game-defined message for other players, or for an NPC. */
export interface Post {
    kind: number;
    data: Uint8Array;
    /** With no audience, the message goes to those in the sender's view. */
    audience: {
        $case: "scene";
        value: boolean;
    } | {
        $case: "player";
        value: bigint;
    } | //
    /** An NPC, by its number in the scene. Only the scene's rules get the message. */
    {
        $case: "npc";
        value: number;
    } | undefined;
    /**
     * The post's number, counted from 1 for each login. A numbered post gets a `Receipt`. With 0, the
     * sender hears only of a refusal, as `refused`.
     */
    number: bigint;
}
export interface Pong {
    /** The time in the ping that this answers. */
    serverTimeUs: bigint;
    /** The highest `Message.number` that the client has, so that the server can forget those. */
    lastMessage: bigint;
}
export interface Logout {
}
/** The server answers with `challenge`, once for each stream. */
export interface AskChallenge {
}
/** The server answers with the room's first `packet`, or with `closed`. */
export interface SeatProof {
    /** These three fields come from the seat token. */
    shard: number;
    room: bigint;
    seat: number;
    /** The version has at most 200 bytes. */
    gameVersion: string;
    /** A client of revision 0 or 1 continues a link by naming the challenge or cookie that opened it. */
    link: Uint8Array;
    /** HMAC-SHA256, keyed with the seat's secret, of "tickshard 1 stream" and this stream's challenge. */
    mac: Uint8Array;
    /** The newest revision of the rooms' protocol that the client follows. */
    revision: number;
    /** With neither this nor `link`, the client begins afresh. */
    resume: LinkResume | undefined;
}
/** Has a new link go on where the client's last one stopped, even if the room has since been rebuilt. */
export interface LinkResume {
    /** The first 8 bytes of the cookie or challenge that opened the client's first link, little-endian. */
    client: bigint;
    /**
     * The offset from which a lockstep room is to send its log. In an arena each link has its own log,
     * and this is the tick of the newest snapshot that the client has.
     */
    received: bigint;
    /** The seat's log begins afresh. This many of the seat's inputs or commands came before its first. */
    firstInput: bigint;
}
/** Where a room is now. */
export interface Relocation {
    /** A host name or IP address, and a port. It is empty if the room has stayed on its host. */
    address: string;
    shard: number;
}
export interface ServerBatch {
    messages: ServerMessage[];
    /** The scene's tick, at 30 Hz. It is 0 in a batch that does not come from a scene. */
    tick: bigint;
}
export interface ServerMessage {
    body: //
    /** Packed moves and stops, one after another. */
    {
        $case: "moves";
        value: Uint8Array;
    } | {
        $case: "appear";
        value: Appear;
    } | {
        $case: "leave";
        value: Leave;
    } | {
        $case: "profile";
        value: ProfileChange;
    } | {
        $case: "message";
        value: Message;
    } | {
        $case: "placed";
        value: Placed;
    } | {
        $case: "correction";
        value: Correction;
    } | {
        $case: "ping";
        value: Ping;
    } | //
    /** A login, profile or post was refused. The stream stays open. */
    {
        $case: "refused";
        value: Refusal;
    } | //
    /** The last message of a stream. */
    {
        $case: "closed";
        value: Refusal;
    } | {
        $case: "arrived";
        value: Arrived;
    } | {
        $case: "casting";
        value: Casting;
    } | {
        $case: "transferRefused";
        value: Refusal;
    } | {
        $case: "seat";
        value: SeatNotice;
    } | {
        $case: "redirect";
        value: Redirect;
    } | //
    /** 32 fresh bytes. */
    {
        $case: "challenge";
        value: Uint8Array;
    } | {
        $case: "packet";
        value: Uint8Array;
    } | {
        $case: "receipt";
        value: Receipt;
    } | //
    /** The player's team has changed. */
    {
        $case: "team";
        value: Team;
    } | {
        $case: "walls";
        value: WallsPiece;
    } | //
    /** This comes before `arrived` if any door has been shut, and then at each change. */
    {
        $case: "doors";
        value: ShutDoors;
    } | {
        $case: "answer";
        value: LobbyAnswer;
    } | {
        $case: "entry";
        value: Entry;
    } | {
        $case: "invitation";
        value: Invitation;
    } | //
    /** The answer to a proof for a room that is elsewhere. The stream is then closed. */
    {
        $case: "relocation";
        value: Relocation;
    } | undefined;
}
/**
 * A login, a resume or a transfer has put the player somewhere. The view starts empty, unless this
 * is a jump.
 */
export interface Placed {
    zone: number;
    player: bigint;
    scene: number;
    /** The line is 0 outside main scenes. */
    line: number;
    position: Vector | undefined;
    facing: number;
    /** Neither field is set in a scene where everyone sees everyone. */
    interest: {
        $case: "grid";
        value: Grid;
    } | {
        $case: "radius";
        value: Radius;
    } | undefined;
    /** The number that `Ready` must name. Reports count only after the `Ready` for the latest visit. */
    visit: number;
    instance: bigint;
    /**
     * The scene whose map to show. That is `scene` itself, except in a phase, which uses the map of
     * the scene that it was entered from.
     */
    map: number;
    resumeToken: string;
    /** After a resume, this is why the earlier stream was lost. */
    droppedFor?: Reason | undefined;
    /** The player was moved within its instance, and its view goes on. */
    jump: boolean;
    /**
     * After a resume, this is the number of the last post that the server took. Send the later ones
     * again.
     */
    lastPost: bigint;
    /** This is absent if the player is in no team. */
    team: Team | undefined;
    /**
     * The hash of the scene's map, by which a client knows whether it has the walls already. It is
     * empty if the scene has no map.
     */
    mapHash: string;
}
/** A part of an encoded `Walls`. The parts come in order. */
export interface WallsPiece {
    bytes: Uint8Array;
    /** How many bytes are still to come. */
    left: number;
}
export interface Walls {
    /** The lines that the middle of a player cannot cross. */
    outlines: Outline[];
    /** The doors' names, by their indexes. */
    doors: string[];
    /** If players keep a radius from the walls, these are the walls themselves, which stop shots. */
    faces: Outline[];
}
/**
 * A chain of walls. Turn the way from one point to the next by a right angle, from x toward z, and
 * it points to the floor.
 */
export interface Outline {
    /** x, y and z of each point in hundredths, as its differences from the point before. */
    points: number[];
    /** With this, the line is a wall only while the door of this index is shut. */
    door?: number | undefined;
}
export interface ShutDoors {
    /** The indexes of all doors that are shut. */
    doors: number[];
}
/** The player's own team. With no members, it says that the player is in none. */
export interface Team {
    id: bigint;
    leader: bigint;
    /** The leader and the player itself are among them, as are members who are not logged in. */
    members: bigint[];
    /** The code by which others join. It is empty unless players have made the team. */
    code: string;
}
/** A request about a match or a team. Each gets one `LobbyAnswer`, in order. */
export interface LobbyRequest {
    /**
     * It counts from 1. After a resume or a redirect, send the requests that have no answer again. At
     * most 8 can be without one.
     */
    number: number;
    body: {
        $case: "search";
        value: Search;
    } | //
    /** Ends the player's entry, or declines the match that it is asked to accept. */
    {
        $case: "cancel";
        value: boolean;
    } | {
        $case: "accept";
        value: boolean;
    } | {
        $case: "listRooms";
        value: ListRooms;
    } | {
        $case: "createTeam";
        value: boolean;
    } | //
    /** Sends this player of the same zone an `Invitation`. */
    {
        $case: "invite";
        value: bigint;
    } | //
    /** A team's code. */
    {
        $case: "joinTeam";
        value: string;
    } | {
        $case: "leaveTeam";
        value: boolean;
    } | //
    /** These two are for the leader. */
    {
        $case: "removeMember";
        value: bigint;
    } | {
        $case: "passLead";
        value: bigint;
    } | undefined;
}
/** Asks for a seat. If it is granted, the player has an `Entry`. */
export interface Search {
    goal: //
    /** A queue's name. */
    {
        $case: "queue";
        value: string;
    } | //
    /** These three are room types. The first joins a room that has space, and else opens one. */
    {
        $case: "dropIn";
        value: string;
    } | {
        $case: "createPublic";
        value: string;
    } | {
        $case: "createPrivate";
        value: string;
    } | //
    /** A listed room. */
    {
        $case: "room";
        value: bigint;
    } | //
    /** A private room's code. */
    {
        $case: "code";
        value: string;
    } | undefined;
    /** What has to be equal, such as a mode or a region. */
    values: Map<string, string>;
    /** A team's leader sets this to take along all members who are logged in. */
    team: boolean;
}
export interface Search_ValuesEntry {
    key: string;
    value: string;
}
export interface ListRooms {
    roomType: string;
    /** Only rooms that have these values are listed. */
    values: Map<string, string>;
    /** The `next` of the page before, or 0. */
    after: bigint;
}
export interface ListRooms_ValuesEntry {
    key: string;
    value: string;
}
export interface LobbyAnswer {
    request: number;
    /** This is absent if the request was carried out. */
    refused: Refusal | undefined;
    /** The answer to `list_rooms` has a page of rooms, oldest first. `next` is 0 on the last page. */
    rooms: ListedRoom[];
    next: bigint;
}
export interface ListedRoom {
    room: bigint;
    values: Map<string, string>;
    players: number;
    seats: number;
    /** The room takes nobody now. */
    locked: boolean;
    /** The JSON that the room's rules have published, or empty. */
    published: string;
}
export interface ListedRoom_ValuesEntry {
    key: string;
    value: string;
}
/**
 * The player's search for a seat. This is sent at each change, every 5 s while it waits, and again
 * after a resume.
 */
export interface Entry {
    id: bigint;
    state: EntryState;
    /** This is empty unless the entry is in a queue. */
    queue: string;
    waitedMs: number;
    /**
     * How many players wait in the queue, and how long its latest matches took. Each is 0 until it is
     * known, and once the entry has ended.
     */
    playersWaiting: number;
    typicalWaitMs: number;
    /**
     * While the entry is accepting, this is the time left. `proposal` tells one such match from the
     * next.
     */
    acceptWithinMs: number;
    proposal: bigint;
    /**
     * Once it is matched, these are its room, and the code of a private one. The seat comes as a
     * `SeatNotice`, before this message or after it.
     */
    room: bigint;
    code: string;
    /** Why it was cancelled or has expired, or why its last match came to nothing. */
    why: Refusal | undefined;
}
/** A player asks this one into its team. To accept, join with the code. */
export interface Invitation {
    sender: bigint;
    /** The sender's name, if that is signed. */
    name: string;
    code: string;
}
/** Everyone in view has now appeared. The server sends this after `ready`. */
export interface Arrived {
}
/** The transfer goes ahead after this long, unless the player moves. */
export interface Casting {
    durationMs: number;
}
/**
 * The player has a seat in a room. This is sent again at each login and resume while the room
 * lasts.
 */
export interface SeatNotice {
    room: bigint;
    token: string;
}
/** The player must continue on another server. `closed` follows. */
export interface Redirect {
    /** A host name or IP address, and a port. */
    address: string;
    /** For two minutes, this logs in on that server as the same player in the same place. */
    pass: Uint8Array;
}
export interface Grid {
    cellSize: number;
    /** How many cells to each side are in range. With 2, that is 5x5 cells. */
    reach: number;
    viewCap: number;
}
export interface Radius {
    radius: number;
    viewCap: number;
}
export interface Appear {
    /** The player's id, or an NPC's number in the scene. */
    id: bigint;
    profile: Profile | undefined;
    /** One packed move from (0, 0, 0), which also names the player's entity. */
    motion: Uint8Array;
    /** True if the player or NPC joined the scene, and false if it walked into view. */
    entered: boolean;
    npc: boolean;
}
export interface Leave {
    entity: number;
    /** True if the player or NPC left the scene, and false if it walked out of view. */
    exited: boolean;
}
export interface ProfileChange {
    entity: number;
    profile: Profile | undefined;
}
export interface Message {
    /** This is absent if the message is from the backend or the scene's rules. */
    sender?: bigint | undefined;
    kind: number;
    data: Uint8Array;
    /** Messages that are addressed to this login alone are numbered from 1. All others have 0. */
    number: bigint;
}
/** What became of a numbered post. */
export interface Receipt {
    post: bigint;
    /**
     * Receipts share their numbers with `Message.number`, and are sent again after a resume as
     * messages are.
     */
    number: bigint;
    /** If neither field is set, the post was delivered. */
    failure: {
        $case: "refused";
        value: Refusal;
    } | //
    /** The player to whom it was addressed never confirmed it. */
    {
        $case: "undelivered";
        value: boolean;
    } | undefined;
}
/** A report was refused; this is where the player really is. */
export interface Correction {
    reason: Reason;
    position: Vector | undefined;
    facing: number;
}
export interface Ping {
    /** The server's monotonic clock, from an arbitrary start. */
    serverTimeUs: bigint;
    /** The round trip that the previous ping measured. It is 0 in the first ping. */
    roundTripUs: number;
}
export interface Refusal {
    reason: Reason;
    /** An explanation for people, in English. */
    detail: string;
}
}
declare module '@tickshard/client' {
export { ArenaClient, type CommandOptions } from '@tickshard/client/arena/client';
export type { AnyFields, ArenaEvents, Change } from '@tickshard/client/arena/events';
export type { Entity } from '@tickshard/client/arena/track';
export type { Seat } from '@tickshard/client/generated/tickshard/v1/room';
export type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
export { type InputOptions, LockstepClient } from '@tickshard/client/lockstep/client';
export type { Frame, FrameEvent, LockstepEvents, Pause } from '@tickshard/client/lockstep/types';
export type { JoinOptions, Loading, Newcomer } from '@tickshard/client/room';
export { SceneClient } from '@tickshard/client/scene/client';
export type { SceneEvents } from '@tickshard/client/scene/events';
export type { Answer, Entry, Goal, ListedRoom, ListOptions, Lobby, RoomPage, SearchOptions } from '@tickshard/client/scene/lobby';
export type { Pose } from '@tickshard/client/scene/trail';
export type { Attribute, Audience, Character, Destination, Motion, Profile, SceneOptions, Team, } from '@tickshard/client/scene/types';
export type { Transport } from '@tickshard/client/transport';
export type { Wall, Walls } from '@tickshard/client/walls';
export type { Actor, Input } from '@tickshard/client/wire/inputs';
export type { Signal } from '@tickshard/client/wire/link';
export type { Agreement, ClaimOutcome, End, EndReason, EntryState, Presence, Reason, Refusal } from '@tickshard/client/wire/names';
export type { WebSocketLike } from '@tickshard/client/wire/stream';
export type { FieldValue, Quaternion } from '@tickshard/client/wire/values';
}
declare module '@tickshard/client/interpolate' {
import type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Quaternion } from '@tickshard/client/wire/values';
export function lerp(from: number, to: number, share: number): number;
export function lerpPosition(from: Vector, to: Vector, share: number): Vector;
/** Turns the short way. */
export function lerpFacing(from: number, to: number, share: number): number;
/** Turns the short way. A quaternion and its negative are the same rotation, and the nearer of the two is taken. */
export function lerpRotation(from: Quaternion, to: Quaternion, share: number): Quaternion;
export function wrapDegrees(degrees: number): number;
}
declare module '@tickshard/client/limits' {
export const INPUT_BYTES = 512;
export const PAYLOAD_BYTES = 4096;
export const PROFILE_BYTES = 1024;
export const VERSION_BYTES = 200;
export const PATH_POINTS = 32;
export const FACTS = 128;
export const REQUEST_BYTES = 2048;
export const OPEN_REQUESTS = 8;
export function atMost(what: string, size: number, limit: number): void;
}
declare module '@tickshard/client/lockstep/client' {
import { type JoinOptions, RoomClient } from '@tickshard/client/room';
import type { Actor } from '@tickshard/client/wire/inputs';
import type { Frame, LockstepEvents } from '@tickshard/client/lockstep/types';
export interface InputOptions {
    /** One that this client `hosts`. By default its own character. */
    actor?: Actor | undefined;
    /** For what only the newest of matters: a newer one of its kind and actor that is queued with it supersedes it. */
    replaceable?: boolean | undefined;
}
export class LockstepClient extends RoomClient<LockstepEvents> {
    #private;
    private constructor();
    /** Joins with a seat's or a spectator's token. That takes over from any earlier client, and starts at frame 1. */
    static join(token: string, options?: JoinOptions): LockstepClient;
    /** Plays a replay file. One that is not whole gives every frame before the damage, and ends as `damaged`. */
    static replay(file: Uint8Array): LockstepClient;
    /** How many frames are known to exist that the game has not taken. It suits a progress bar. */
    get framesBehind(): number;
    /** How many of this client's inputs have been in a frame that it took, or were skipped. */
    get settledInputs(): number;
    /**
     * The frames to run in this tick of the game: one for each frame's time, held back by as much as the network has
     * lately needed, and after a gap five times that or more. Those that a loop does not take come again.
     */
    frames(): Generator<Frame, void>;
    /** The next frame if it has come, whether or not it is due, as to wind a replay forward. */
    nextFrame(): Frame | undefined;
    /** Whether the game should send inputs for `actor` now: this client hosts it, and is not catching up. */
    hosts(actor: Actor): boolean;
    /**
     * Sends an input of up to 512 bytes, and returns its number, from 0. It lands in exactly one frame, after those
     * sent before it, or else `inputSkipped` says why not. Returns undefined and sends nothing before frame 1 has been
     * taken, after the link has ended, without a seat, or while 64 KiB are waiting.
     */
    sendInput(kind: number, data: Uint8Array, { actor, replaceable }?: InputOptions): number | undefined;
    /** Gives the low 64 bits of a hash of the game's state after the last frame. It counts if that was `checked`. */
    reportChecksum(checksum: bigint): void;
    /** Reports something that every client must see in the last frame. There can be 128 between two checks. */
    reportFact(kind: number, value: bigint): void;
    /** Reports the end, in up to 4 KiB that are equal for all who agree. Keep running frames until the verdict. */
    reportEnd(result: Uint8Array): void;
    /**
     * Votes for a pause, or with false takes that vote back. The room is paused while more than half of each side's
     * online seats are for it, and every vote lapses when the pause ends. Returns false and does nothing before frame 1
     * has been taken, after the link has ended, or without a seat.
     */
    votePause(isFor?: boolean): boolean;
    close(): void;
}
}
declare module '@tickshard/client/lockstep/part' {
import type { Actor, Input, Skip } from '@tickshard/client/wire/inputs';
import type { Frame, LockstepEvents } from '@tickshard/client/lockstep/types';
type Skipped = LockstepEvents['inputSkipped'];
export class Part {
    #private;
    readonly seat: number;
    sent: number;
    /** This client's inputs whose fate is known. */
    settled: number;
    /** How many of the seat's entries earlier links sent, and how many of those have passed. */
    earlier: number;
    constructor(seat: number);
    get away(): boolean;
    hosts({ seat, monster }: Actor, monsterGroups: number): boolean;
    /** Follows a frame that the game takes, and returns which of this client's inputs it skipped. */
    follow(frame: Frame, entries: (Input | Skip)[]): Skipped[];
}
export {};
}
declare module '@tickshard/client/lockstep/playback' {
import type * as wire from '@tickshard/client/generated/tickshard/v1/room';
import { type Input, type Skip } from '@tickshard/client/wire/inputs';
import type { Frame, LockstepEvents, Pause } from '@tickshard/client/lockstep/types';
export class Playback {
    #private;
    readonly roster: wire.Roster;
    /** How many frames the game has been given. */
    taken: number;
    /** How many pauses have ended, as of the last record. */
    endedPauses: number;
    constructor(roster: wire.Roster);
    /** How many frames have been read, whether taken or waiting. */
    get frames(): number;
    get full(): boolean;
    /** Whether the frame that was taken last is checked. */
    get checked(): boolean;
    /** The game's time after so many frames. */
    timeUs(frames: number): number;
    addLoadout({ seat, payload }: wire.Loadout, size: number): void;
    addSeating(seating: wire.Seating, size: number): LockstepEvents['seated'];
    addPause({ ended, ...pause }: wire.Pause): void;
    addFrame(frame: wire.Frame, recordSize: number): void;
    /** The next frame, and all its entries, the skipped among them. */
    take(): {
        frame: Frame;
        entries: (Input | Skip)[];
    } | undefined;
    /** The pause that follows the frame which was taken last, if the game has yet to hear of it. */
    takePause(): Pause | undefined;
}
}
declare module '@tickshard/client/lockstep/setup' {
import type { Roster, SeatData } from '@tickshard/client/generated/tickshard/v1/room';
import type { LockstepEvents } from '@tickshard/client/lockstep/types';
export class Setup {
    #private;
    readonly joined: LockstepEvents['joined'];
    constructor(roster: Roster);
    get whole(): boolean;
    addSeatData({ seat, data }: SeatData): void;
}
/** Empty text stands for no data. */
export function parseData(json: string): unknown;
}
declare module '@tickshard/client/lockstep/types' {
import type { Roster } from '@tickshard/client/generated/tickshard/v1/room';
import type { Newcomer, RoomEvents } from '@tickshard/client/room';
import type { Input, Skip } from '@tickshard/client/wire/inputs';
import type { Agreement, Presence } from '@tickshard/client/wire/names';
/** One step of the game, the same for every seat. */
export interface Frame {
    /** Counted from 1. */
    index: number;
    /** The game time that it adds, in whole microseconds. */
    stepUs: number;
    /** The sum of all steps so far, this one included. */
    timeUs: number;
    /** 32 fresh bits. */
    seed: number;
    /** The room compares the clients' checksums after it. */
    checked: boolean;
    /** What the server itself says, to be applied before the inputs. */
    events: FrameEvent[];
    /** In the order in which every client must apply them. */
    inputs: Input[];
}
/** The server's own part of a frame. No client can forge one. */
export type FrameEvent = 
/** Opens frame 1, with a loadout for each seat that was ready. */
{
    type: 'start';
    loadouts: (Uint8Array | undefined)[];
}
/**
 * A newcomer has got a seat, with its parsed `data`. It is `joining` until it has sent its loadout and caught up. If
 * it `takesOver`, it goes on with the character of the seat's last player.
 */
 | ({
    type: 'seated';
    data: unknown;
    takesOver: boolean;
} & Newcomer)
/** A newcomer, or a seat that was not ready at the start, is ready. */
 | {
    type: 'loadout';
    seat: number;
    payload: Uint8Array;
} | {
    type: 'presence';
    seat: number;
    presence: Presence;
}
/** From this frame on, `host` moves the character of `seat`: another seat, nobody, or `seat` itself again. */
 | {
    type: 'characterHost';
    seat: number;
    host: number | undefined;
}
/** From this frame on, `host` moves the monsters of a group. Frame 1 names the first hosts. */
 | {
    type: 'monsterHost';
    group: number;
    host: number | undefined;
}
/** Closes the last frame. It is not `stored` if the server's store is failing. */
 | {
    type: 'verdict';
    agreement: Agreement;
    result: Uint8Array;
    dissenters: number[];
    stored: boolean;
};
export interface Pause {
    paused: boolean;
    /** The backend has asked for this pause, so votes cannot end it. */
    byBackend: boolean;
    /** The seats that vote for a pause. */
    voters: number[];
    /** What is left of the room's budget for pauses. */
    leftMs: number;
}
export interface LockstepEvents extends RoomEvents {
    /** The first event. `seats` are those that the room was created with, so a newcomer's own is not among them. */
    joined: Pick<Roster, 'room' | 'gameVersion' | 'frameHz' | 'monsterGroups' | 'seats'> & {
        /** The JSON that the backend gave the room, parsed. It is undefined if there is none. */
        data: unknown;
        /** The same for each of the `seats`. */
        seatData: unknown[];
    };
    /** While the room waits: a newcomer has got a seat, with its parsed `data`. A later one is an event in a frame. */
    seated: Newcomer & {
        data: unknown;
    };
    /** The room was paused or resumed, or the votes have changed. It comes once the frames before it have been taken. */
    pause: Pause;
    /** While the room waits: a seat is ready. Only those who are ready get it. */
    loadout: {
        seat: number;
        payload: Uint8Array;
    };
    /** The input with this number from `sendInput` will be in no frame that this client gets. */
    inputSkipped: {
        input: number;
        why: Skip['skipped'] | 'ended';
    };
}
}
declare module '@tickshard/client/playhead' {
export const nowUs: () => number;
export class Playhead {
    #private;
    arrived(now: number, frameTime: number): void;
    /** Forgets the arrivals so far, because a pause has moved the game's time against the clock. */
    forgetArrivals(): void;
    /** Moves on to `now`, though to no less than `least` and no more than `most`, and says where that is. */
    advance(now: number, least: number, most: number): number;
}
}
declare module '@tickshard/client/room' {
import { Emitter } from '@tickshard/client/emitter';
import type { Roster, Seat, Seating } from '@tickshard/client/generated/tickshard/v1/room';
import { type Transport } from '@tickshard/client/transport';
import { type LinkSetup, type Signal } from '@tickshard/client/wire/link';
import type { End } from '@tickshard/client/wire/names';
export interface JoinOptions extends Transport {
    /** A room that was created with a version takes only that. */
    gameVersion?: string | undefined;
}
/** How far a seat is: not in the room, loaded to a percentage, or ready. */
export type Loading = 'absent' | number | 'ready';
/** A player who has got a seat since the room was created: the one after the last so far, or one that another had. */
export type Newcomer = {
    seat: number;
} & Seat;
export interface RoomEvents {
    /** While the room waits: how far each seat is, whenever that changes. It can have a seat before `seated` names it. */
    lobby: {
        seats: Loading[];
    };
    /** The last event. */
    ended: End;
    /** A listener threw; or the server's bytes made no sense, and `ended` follows. With no listener it is logged. */
    error: Error;
}
export const MOST_HZ = 128;
export function setUp(text: string, options: JoinOptions): LinkSetup;
/** A game indexes its lists by what it is told. */
export function seatIn(roster: Roster, seat: number): number;
/** Puts a newcomer into a roster that can have `most` seats, and returns the seat's number with its player. */
export function seatNewcomer({ seats }: Roster, { seat, player }: Seating, most: number): Newcomer;
export abstract class RoomClient<Events extends RoomEvents> extends Emitter<Events> {
    #private;
    /** This client's seat. A spectator or a replay has none. */
    get seat(): number | undefined;
    /** How the link to the room is doing, for as long as there is one. */
    get signal(): Signal | undefined;
    /** Shows the others how far this client has loaded. */
    setLoaded(percent: number): void;
    /** Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts. */
    ready(loadout?: Uint8Array): void;
    /** Gives the seat up for good, which also withdraws a report from the last 10 s. The room then ends as `left`. */
    leave(): void;
    /**
     * Stops at once, with no further event. What was just said, such as `leave`, is sent first if a stream is open, but
     * is not tried again. Without a `leave` the seat stays, and its token can join again.
     */
    close(): void;
}
}
declare module '@tickshard/client/scene/client' {
import { Emitter } from '@tickshard/client/emitter';
import { type Transport } from '@tickshard/client/transport';
import { type Walls } from '@tickshard/client/walls';
import type { SceneEvents } from '@tickshard/client/scene/events';
import { type Entry, Lobby } from '@tickshard/client/scene/lobby';
import type { Pose } from '@tickshard/client/scene/trail';
import type { Audience, Character, Destination, Motion, Profile, SceneOptions, Team } from '@tickshard/client/scene/types';
/** The methods that send return false, and send nothing, until the player is placed and while its stream is lost. */
export class SceneClient extends Emitter<SceneEvents> {
    #private;
    /** Pass it as the options of a room, to reach that as this scene is reached. */
    readonly transport: Transport;
    /** The requests about matches and teams. */
    readonly lobby: Lobby;
    private constructor();
    /** Connects to a `ws:` or `wss:` URL and logs in. The answer is `placed` or `closed`. A bad URL throws. */
    static connect(url: string, options: SceneOptions): SceneClient;
    /** Everyone in view, as of the last event. */
    get view(): ReadonlySet<Character>;
    /** The player's team, as of the last `teamChanged`. */
    get team(): Team | undefined;
    /** The player's latest search for a seat, as of the last `entryChanged`. It stays here once it has ended. */
    get entry(): Entry | undefined;
    /** The walls of the scene that the player was last placed in, once they have come. */
    get walls(): Walls | undefined;
    /** Has the client get the walls of this scene's map and of each later one. The event `walls` brings them. */
    wantWalls(): void;
    /**
     * With this, another client can take the login over, as after a reload. That one gets the messages that this one had
     * not yet confirmed. Keep it as secret as a ticket.
     */
    get resumeToken(): string | undefined;
    /** Known from a second after `arrived`. */
    get roundTripMs(): number | undefined;
    /** The server's monotonic clock, as far as its pings tell. */
    get serverTimeMs(): number | undefined;
    /**
     * Where to draw someone now. That is about 160 ms in the past, between two of its moves or along its path, so it is
     * smooth at any frame rate. `who.motion` is what the server said last.
     */
    poseOf(who: Character): Pose;
    /**
     * Says where the player is, while it moves and when it stops. Of calls in quick succession the newest is sent, and
     * also a stop, and the last before a message. It returns false in a `placed` or `jumped` listener, and from then
     * until the map is loaded.
     */
    report(motion: Motion): boolean;
    /**
     * Sends a game-defined message of up to 4 KiB. It arrives once, also if the stream breaks, or else `refused` or
     * `undelivered` follows. It also returns false while too many earlier ones wait for their answers.
     */
    send(kind: number, data: Uint8Array, to?: Audience): boolean;
    /** Replaces the player's profile. */
    setProfile(profile: Profile): boolean;
    /**
     * Asks to go elsewhere; a leader can take its `team`. The answer is `placed` or `jumped`, perhaps after `casting`,
     * or else `transferRefused`.
     */
    transfer(to: Destination, { team }?: {
        team?: boolean;
    }): boolean;
    /**
     * Removes the player at once. The answer is `closed`. During a resume it only gives up, and the player stays as
     * dropped until its grace ends.
     */
    logOut(): void;
    /** Stops at once, with no further event. Unless it has logged out, the player stays for 15 s, as after any drop. */
    close(): void;
}
}
declare module '@tickshard/client/scene/convert' {
import type * as wire from '@tickshard/client/generated/tickshard/v1/stream';
import type { SceneEvents } from '@tickshard/client/scene/events';
import type { Audience, Character, Destination, Motion, Profile, SceneOptions } from '@tickshard/client/scene/types';
export function credentialOf(login: SceneOptions['login']): wire.Login['credential'];
export function destinationOf(to: Destination): wire.Transfer['destination'];
export function audienceOf(to: Audience): wire.Post['audience'];
export function reportOf(motion: Motion, corrections: number): wire.Report;
export function writeProfile({ name, attributes }: Profile): wire.Profile;
export function readProfile(profile: wire.Profile | undefined): Character['profile'];
export function readVector(vector: wire.Vector | undefined): wire.Vector;
export function readPlaced(placed: wire.Placed): SceneEvents['placed'];
}
declare module '@tickshard/client/scene/events' {
import type { Casting, Grid, Invitation, Message, Placed, Radius, SeatNotice, Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Walls } from '@tickshard/client/walls';
import type { Reason, Refusal } from '@tickshard/client/wire/names';
import type { Entry } from '@tickshard/client/scene/lobby';
import type { Audience, Character, Team } from '@tickshard/client/scene/types';
type Interest = {
    type: 'whole';
} | ({
    type: 'grid';
} & Grid) | ({
    type: 'radius';
} & Radius);
export interface SceneEvents {
    /** A login, a resume or a transfer has put the player into an instance. All who were in view have `left`. */
    placed: Pick<Placed, 'zone' | 'player' | 'scene' | 'line' | 'instance' | 'map' | 'facing'> & {
        position: Vector;
        /** How the scene decides who sees whom. */
        interest: Interest;
        /** After a resume: why the earlier stream was lost. */
        resumed: Reason | undefined;
    };
    /** The player was moved within its instance. Its view goes on. */
    jumped: {
        position: Vector;
        facing: number;
    };
    /** Everyone in view has appeared, after the latest `placed` or `jumped`. */
    arrived: undefined;
    /** The walls of the scene are there, or a door in them has been shut or opened. It needs `wantWalls`. */
    walls: Walls;
    /** The transfer that was asked for goes ahead after this long, unless the player moves. */
    casting: Casting;
    /** The transfer that was asked for will not happen. */
    transferRefused: Refusal;
    /** The player has a seat in a room. It comes again at each login and resume while the room lasts. */
    seated: SeatNotice;
    /**
     * The player has joined or left a team, or its team has another leader, other members or a new code. After a login it
     * comes only if the player is in a team.
     */
    teamChanged: {
        team: Team | undefined;
    };
    /** A player asks this one into its team. To accept, pass the code to `joinTeam`. Only a signed `name` is given. */
    invited: Invitation;
    /** The player's search for a seat has begun, changed or ended, or has waited for another 5 s. */
    entryChanged: {
        entry: Entry;
    };
    /** The stream is lost, and the client is trying to resume. `placed` or `closed` follows. */
    dropped: Refusal;
    /** The client is moving to another server, which has or takes over its zone. `placed` or `closed` follows. */
    redirected: {
        address: string;
    };
    /** It `entered` the scene, or else walked into view. `tick` is the scene's, at 30 Hz. */
    appeared: {
        who: Character;
        entered: boolean;
        tick: number;
    };
    moved: {
        who: Character;
        tick: number;
    };
    /** It `exited` the scene, or else is only out of view. */
    left: {
        who: Character;
        exited: boolean;
    };
    profileChanged: {
        who: Character;
    };
    /** A game-defined message. The server stamped its sender, and there is none for the backend and the rules. */
    message: Pick<Message, 'sender' | 'kind' | 'data'>;
    /**
     * A message of this client's was never confirmed: its player left first, or this login has ended or is being
     * redirected. It may have arrived all the same, if only the confirmation was lost.
     */
    undelivered: {
        kind: number;
        data: Uint8Array;
        to: Audience;
    };
    /** A report was refused, and this is where the player really is. */
    corrected: {
        reason: Reason;
        position: Vector;
        facing: number;
    };
    /** A profile or a message was refused. */
    refused: Refusal;
    /** The last event, also for a login that is refused. */
    closed: Refusal;
    /** A listener or `load` threw, or the server's bytes made no sense. With no listener it is logged. */
    error: Error;
}
export {};
}
declare module '@tickshard/client/scene/lobby' {
import type * as wire from '@tickshard/client/generated/tickshard/v1/stream';
import { type EntryState, type Refusal } from '@tickshard/client/wire/names';
/** The seat that a player looks for. */
export type Goal = 
/** A match from the queue of this name. */
{
    queue: string;
}
/** A public room of this type that has space, or else a new one. */
 | {
    dropIn: string;
}
/** A new room of this type, which is listed. */
 | {
    createPublic: string;
}
/** A new room of this type, which others join by the entry's `code`. */
 | {
    createPrivate: string;
}
/** A listed room. */
 | {
    room: bigint;
}
/** A private room, by its code as the player typed it. */
 | {
    code: string;
};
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
/**
 * Each request is carried out once, even if the stream breaks, and waits until the player is placed. Up to 8 can wait
 * for their answers. No promise is rejected: a request that fails has `refused` in its answer.
 */
export class Lobby {
    #private;
    /** Looks for a seat. If that is granted, `entryChanged` tells how the search goes, and `seated` brings the seat. */
    search(goal: Goal, { values, team }?: SearchOptions): Promise<Answer>;
    /** Ends the player's entry, or declines its match. Once that is granted, no seat comes of the entry. */
    cancel(): Promise<Answer>;
    /** Accepts the match of an entry that is `accepting`. */
    accept(): Promise<Answer>;
    /** Gets a page of the public rooms of a type. */
    listRooms(roomType: string, { values, after }?: ListOptions): Promise<RoomPage>;
    /** Makes a team, which this player leads. `teamChanged` brings its code. */
    createTeam(): Promise<Answer>;
    /** Sends the team's code to a player of the same zone, who gets it as `invited`. */
    invite(player: bigint): Promise<Answer>;
    joinTeam(code: string): Promise<Answer>;
    /** If the player led the team, the next member does now. */
    leaveTeam(): Promise<Answer>;
    /** For the leader: puts a member out, and gives the team a new code. */
    removeMember(player: bigint): Promise<Answer>;
    /** For the leader: has another member lead. */
    passLead(player: bigint): Promise<Answer>;
}
export function readEntry(entry: wire.Entry): Entry;
}
declare module '@tickshard/client/scene/outbox' {
import type { Post } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Audience } from '@tickshard/client/scene/types';
export interface Sent {
    post: Post;
    to: Audience;
}
export class Outbox {
    #private;
    get isFull(): boolean;
    get nextNumber(): bigint;
    /** Its post has the `nextNumber`. */
    keep(sent: Sent): void;
    /** Forgets a post whose receipt has come. There is none if an earlier page sent it. */
    settle(number: bigint): Sent | undefined;
    /** Takes out the posts after this number, and counts on from it. */
    rewind(lastNumber: bigint): Sent[];
}
}
declare module '@tickshard/client/scene/session' {
import type { Login, Profile } from '@tickshard/client/generated/tickshard/v1/stream';
import { type Transport } from '@tickshard/client/transport';
import { type Refusal } from '@tickshard/client/wire/names';
import { type Incoming, Stream } from '@tickshard/client/wire/stream';
export interface SessionHandler {
    /** Only once the player is placed, beginning with that. It throws at what makes no sense. */
    message(message: Incoming, tick: bigint): void;
    beat(): void;
    dropped(why: Refusal): void;
    redirected(address: string): void;
    /** The last call. */
    closed(why: Refusal, error?: Error): void;
}
export class Session {
    #private;
    constructor(url: string, login: Login, transport: Transport, handler: SessionHandler);
    /** Where the player's messages go, while there is such a place. */
    get stream(): Stream | undefined;
    get resumeToken(): string | undefined;
    get roundTripMs(): number | undefined;
    get serverTimeMs(): number | undefined;
    /** For a resume, and for a login after a redirect. */
    keepProfile(profile: Profile): void;
    logOut(): void;
    close(): void;
}
}
declare module '@tickshard/client/scene/timeline' {
export class Timeline {
    #private;
    /** The time that is drawn now. It trails by enough that the next move has come. */
    get shownMs(): number;
    /**
     * Returns the time of a batch that has just come. Batches stay as far apart as their ticks, and the timeline moves
     * only when one comes before its time, or later than the jitter allows.
     */
    stamp(tick: number): number;
    /** Starts afresh, since another scene counts its own ticks. */
    reset(): void;
}
}
declare module '@tickshard/client/scene/trail' {
import type { Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Character } from '@tickshard/client/scene/types';
/** Where to draw someone now. */
export interface Pose {
    position: Vector;
    /** In degrees. On a path it is the way ahead, with 0 along z and 90 along x. */
    facing: number;
    /** The position is changing, so a walk should be animated. */
    moving: boolean;
}
type Motion = Character['motion'];
export class Trail {
    #private;
    constructor(motion: Motion, atMs: number, snapDistance: number);
    /** What has been shown cannot change, so a character that stood sets off no earlier than `shownMs`. */
    add(motion: Motion, atMs: number, shownMs: number): void;
    /** `shownMs` never goes back. */
    poseAt(shownMs: number): Pose;
}
export {};
}
declare module '@tickshard/client/scene/types' {
import type { DevelopmentLogin, Vector } from '@tickshard/client/generated/tickshard/v1/stream';
import type { Transport } from '@tickshard/client/transport';
/** A `bigint` is an integer to the server and to other clients, and a `number` is a float. */
export type Attribute = bigint | number | string | boolean;
/** Up to 1 KiB. What the ticket signed stays, and cannot be set to another value. */
export interface Profile {
    name: string;
    attributes?: Record<string, Attribute> | undefined;
}
/** Where someone is and what it is doing. Others get it to a hundredth of a unit and a tenth of a degree. */
export interface Motion {
    /** The ground is x and z. */
    position: Vector;
    /** In degrees. */
    facing: number;
    /** It has come to rest. */
    stopped?: boolean;
    /** The points that it still has to walk, the target last: at most 32. */
    path?: Vector[];
    /** Along the path, in units a second. */
    speed?: number;
}
/**
 * Someone in view. It is one object from `appeared` to `left`, whose `profile` and `motion` are replaced. A player's id
 * is a `bigint`, and an NPC's number in the scene is a `number`, so neither can be taken for the other.
 */
export type Character = (Player | Npc) & Looks;
type Player = {
    readonly npc: false;
    readonly id: bigint;
};
type Npc = {
    readonly npc: true;
    readonly id: number;
};
/** Those in view, the whole line, one in view, or a player of the line by its id. Only the rules hear for an NPC. */
export type Audience = 'view' | 'scene' | Player | Npc | bigint;
interface Looks {
    readonly profile: {
        name: string;
        attributes: Record<string, Attribute>;
        dropped: boolean;
        inBattle: boolean;
    };
    readonly motion: Required<Motion>;
}
/** Players who transfer together. The backend, a scene's rules or the players form a team. */
export interface Team {
    readonly id: bigint;
    readonly leader: bigint;
    /** The leader and this player are among them, as are members who are not logged in. */
    readonly members: readonly bigint[];
    /** The code by which others join. Only a team that players have made has one. */
    readonly code?: string | undefined;
}
export type Destination = 
/** A portal or an NPC at which the player stands, or a minimap point. */
{
    portal: number;
}
/** By default the scene that the player is in, any line, and its own guild's copy. */
 | {
    scene?: number;
    line?: number;
    guild?: bigint;
}
/** The last main scene, position and facing. */
 | 'back';
export interface SceneOptions extends Transport {
    /** A ticket from your backend; anyone, in development mode; or the `resumeToken` of an earlier client. */
    login: {
        ticket: string;
    } | {
        development: DevelopmentLogin;
    } | {
        resume: string;
    };
    /** By default where the player last was. */
    scene?: number | undefined;
    /**
     * Enters no scene, as in a game's menus. The player is placed in scene 0, where it sees nobody and has nothing to
     * load. It can still look for a match, and be in a team.
     */
    noScene?: boolean | undefined;
    /** From 1. By default the fullest with room. */
    line?: number | undefined;
    profile?: Profile | undefined;
    /** `poseOf` shows a move that is longer than this at once, as a teleport. By default it is 20 units. */
    snapDistance?: number | undefined;
    /**
     * Called after a `placed` whose map is not the one that was loaded last, and never twice at once. The view comes
     * when it is done, which must be within 60 s. If it fails, the player is logged out.
     */
    load?: ((map: number) => unknown) | undefined;
}
export {};
}
declare module '@tickshard/client/scene/view' {
import type { Appear, ProfileChange } from '@tickshard/client/generated/tickshard/v1/stream';
import { type PackedMove } from '@tickshard/client/wire/moves';
import { type Pose } from '@tickshard/client/scene/trail';
import type { Character } from '@tickshard/client/scene/types';
export class View {
    #private;
    readonly characters: Set<Character>;
    constructor(snapDistance: number);
    get entities(): number[];
    poseOf(who: Character): Pose;
    appear({ id, npc, profile, motion }: Appear, tick: number): Character;
    move(move: PackedMove, tick: number): Character;
    changeProfile({ entity, profile }: ProfileChange): Character;
    leave(entity: number): Character;
}
}
declare module '@tickshard/client/transport' {
import type { WebSocketConstructor } from '@tickshard/client/wire/stream';
export interface Transport {
    /** By default the global one, which Node has from version 22. */
    WebSocket?: WebSocketConstructor | undefined;
    /**
     * Whether to use `wss:`. By default it is used unless the server is on loopback and the page is not on `https:`. A
     * scene's `wss:` URL turns it on, and its `ws:` URL beyond loopback turns it off.
     */
    secure?: boolean | undefined;
    /** What follows the address, as in `/game/`. By default that is `/`, or for a scene the path of its URL. */
    path?: string | undefined;
    /** Gives the whole URL for the `host:port` of a seat token or a redirect, as behind a proxy. */
    urlOf?: ((address: string) => string) | undefined;
}
export function socketOf(transport: Transport): WebSocketConstructor;
/** How a scene at this URL reaches its rooms, and the servers to which it is redirected. */
export function transportOf(url: string, { WebSocket, urlOf, secure, path }: Transport): Transport;
export function urlOf(transport: Transport, address: string): string;
}
declare module '@tickshard/client/walls' {
import { type ShutDoors, type Vector, type WallsPiece } from '@tickshard/client/generated/tickshard/v1/stream';
/** One straight wall. Turn the way from `from` to `to` by a right angle, from x toward z, and it points to the floor. */
export interface Wall {
    from: Vector;
    to: Vector;
    /** It is one side of this door, and counts only while that is shut. */
    door: string | undefined;
}
export class Walls {
    #private;
    /** The lines that the middle of a player cannot cross. Those of one ring follow each other. */
    readonly lines: readonly Wall[];
    /** The walls themselves, which stop shots. They are the `lines`, unless players keep a radius from them. */
    readonly faces: readonly Wall[];
    /** The doors' names. */
    readonly doors: readonly string[];
    constructor(bytes: Uint8Array, shut: () => number[]);
    isShut(door: string): boolean;
    /**
     * Where a move ends if it slides along the walls, as the server's do. The height of `from` says which floor it is on,
     * and that of `to` is kept.
     */
    slide(from: Vector, to: Vector): Vector;
    /** The share of a shot that lies before the first of the `faces`, if it meets one. */
    firstWall(from: Vector, to: Vector): number | undefined;
}
/** Puts the walls together from the pieces that the server sends. */
export class WallsReceiver {
    #private;
    walls: Walls | undefined;
    /** Returns whether there are walls now. An empty piece says that there are none. */
    take(news: WallsPiece | ShutDoors): boolean;
    /** The walls will be sent from their start again, if they are not whole. */
    forgetPieces(): void;
    /** The player has been placed anew, and all doors are open until it is told otherwise. */
    restart(isSameMap: boolean): void;
}
}
declare module '@tickshard/client/wire/byte-queue' {
export class ByteQueue {
    #private;
    get length(): number;
    /** Valid until the next `push`. */
    get bytes(): Uint8Array;
    push(bytes: Uint8Array): void;
    drop(length: number): void;
    /** Takes a copy of the first delimited message, if all of it is here. */
    takeDelimited(maxBytes: number): Uint8Array | undefined;
}
}
declare module '@tickshard/client/wire/bytes' {
export const NO_BYTES: Uint8Array;
export class Reader {
    #private;
    constructor(bytes: Uint8Array);
    /** How many bytes have been read. */
    get at(): number;
    get done(): boolean;
    u8(): number;
    u16(): number;
    u32(): number;
    /** No count or offset comes near 2^53, so one that a number cannot hold is refused. */
    varint(): number;
    zigzag(): number;
    take(length: number): Uint8Array;
    delimited(): Uint8Array;
}
export function varint(value: number): number[];
export function concat(...parts: ArrayLike<number>[]): Uint8Array<ArrayBuffer>;
export function delimited(message: Uint8Array): Uint8Array<ArrayBuffer>;
export function utf8(text: string): Uint8Array;
}
declare module '@tickshard/client/wire/inputs' {
/** What an input is for: a seat's character, or a monster. */
export type Actor = {
    seat: number;
    monster?: undefined;
} | {
    monster: number;
    seat?: undefined;
};
export interface Input {
    /** The seat that sent it, which hosted the actor. */
    sender: number;
    actor: Actor;
    kind: number;
    data: Uint8Array;
}
const SKIPS: readonly ['unknown', 'superseded', 'too_large', 'foreign_actor', 'not_ready', 'away', 'kind_not_allowed'];
export interface Skip {
    sender: number;
    skipped: (typeof SKIPS)[number];
}
export function readInputs(bytes: Uint8Array): (Input | Skip)[];
export {};
}
declare module '@tickshard/client/wire/link' {
import type { RoomRecord, RoomStatus, SeatRecord, SeatStatus, SeatToken } from '@tickshard/client/generated/tickshard/v1/room';
import { type End } from '@tickshard/client/wire/names';
import { type WebSocketConstructor } from '@tickshard/client/wire/stream';
export interface LinkSetup {
    Socket: WebSocketConstructor;
    urlOf(address: string): string;
    token: SeatToken;
    gameVersion: string;
}
/** How a link is doing. */
export interface Signal {
    /**
     * With the room's wait for its next tick. It is known once the room has acknowledged something, and so never for a
     * spectator, who sends nothing to acknowledge.
     */
    roundTripMs: number | undefined;
    /** Since the room was last heard. One that waits for players speaks about once a second. */
    silenceMs: number;
}
export interface LinkHandler {
    /** A lockstep room has one log, in which a resumed link goes on. In an arena each link has its own. */
    sharesLog: boolean;
    /** These two throw at what makes no sense, which ends the link. Each packet gives its records, then a status. */
    record(record: RoomRecord, size: number): void;
    status(status: RoomStatus): void;
    /** Whether so much waits for the game that the room should send no more. */
    full(): boolean;
    ownStatus(): SeatStatus;
    /** A new stream has reached the room. It may have stood still meanwhile. */
    resumed(): void;
    /** The last call. */
    ended(end: End, error?: Error): void;
}
export class Link {
    #private;
    constructor(setup: LinkSetup, handler: LinkHandler);
    /** The bytes of the seat's log that the room has not acknowledged. Whoever appends bounds them. */
    get backlog(): number;
    get signal(): Signal;
    /** All that one turn of the event loop appends leaves together. */
    append(body: NonNullable<SeatRecord['body']>): void;
    /** The room's log has the first `count` of this client's inputs or commands. */
    settle(count: number): void;
    /** What was appended leaves first, as far as a stream is open and the room's window allows. */
    close(): void;
}
}
declare module '@tickshard/client/wire/logs' {
import { type RoomRecord, type SeatRecord } from '@tickshard/client/generated/tickshard/v1/room';
import { type Chunk } from '@tickshard/client/wire/packet';
/** The room's log. Its owner bounds it by holding the acknowledgement back. */
export class RoomLog {
    #private;
    constructor(offset: number);
    /** The offset at which the last whole record ended. */
    get taken(): number;
    get unacknowledged(): number;
    add({ offset, bytes }: Chunk): void;
    next(): {
        record: RoomRecord;
        size: number;
    } | undefined;
    acknowledge(holdBack: boolean): number;
}
/** The seat's log. An acknowledgement does not outlast a crash of the server, so more is kept than it leaves. */
export class SeatLog {
    #private;
    /** How many inputs or commands are known to be in the room's own log. */
    settled: number;
    roundTripMs: number | undefined;
    get backlog(): number;
    get sendable(): number;
    append(body: NonNullable<SeatRecord['body']>): void;
    /** The room's log has the first `count` of this client's inputs or commands. */
    settle(count: number): void;
    nextChunk(now: number): Chunk;
    acknowledge(offset: number, now: number): void;
    /** Begins again at offset 0, with all that the room may lack. */
    restart(): void;
}
}
declare module '@tickshard/client/wire/moves' {
export type Hundredths = readonly [x: number, y: number, z: number];
export interface PackedMove {
    entity: number;
    facingTenths: number;
    stopped: boolean;
    /** From the entity's previous position. */
    offset: Hundredths;
    speedHundredths: number;
    /** Each from the one before, and the first from the position. */
    path: Hundredths[];
}
export function readMoves(bytes: Uint8Array): PackedMove[];
}
declare module '@tickshard/client/wire/names' {
import * as room from '@tickshard/client/generated/tickshard/v1/room';
import * as stream from '@tickshard/client/generated/tickshard/v1/stream';
/** Why something was refused, or a stream closed. */
export type Reason = Lowercase<keyof typeof stream.Reason>;
/** How far a search for a seat is. It ends once, as `matched`, `cancelled` or `expired`. */
export type EntryState = Lowercase<keyof typeof stream.EntryState>;
/** Why a room, or one link to it, ended. */
export type EndReason = Lowercase<keyof typeof room.EndReason>;
/** How far a seat takes part. */
export type Presence = Lowercase<keyof typeof room.Presence>;
/** How far the seats' reports of the end match. */
export type Agreement = Lowercase<keyof typeof room.Agreement>;
/** What became of a claim. */
export type ClaimOutcome = Lowercase<keyof typeof room.ClaimOutcome>;
export interface Refusal {
    reason: Reason;
    /** For people, in English. */
    detail: string;
}
export interface End {
    reason: EndReason;
    /** For people, in English. */
    detail: string;
}
export const reasonOf: (value: number) => "bad_ticket" | "barred" | "busy" | "cancelled" | "condition" | "disconnected" | "elsewhere" | "full" | "gone" | "kicked" | "link_ended" | "logged_out" | "malformed" | "not_allowed" | "not_found" | "off_map" | "out_of_bounds" | "out_of_reach" | "overloaded" | "rate_limited" | "replaced" | "rules_failed" | "shutdown" | "signed" | "slow_reader" | "ticket_expired" | "timed_out" | "too_fast" | "too_large" | "unknown" | "unsupported_version" | "vetoed";
export const entryStateOf: (value: number) => "accepting" | "cancelled" | "expired" | "matched" | "unknown" | "waiting";
export const presenceOf: (value: number) => "away" | "dropped" | "joining" | "left" | "offline" | "online" | "unknown";
export const agreementOf: (value: number) => "agreed" | "disputed" | "majority" | "ruled" | "unconfirmed" | "unknown";
export const outcomeOf: (value: number) => "late" | "lost" | "out_of_reach" | "unknown" | "won";
export function refusalOf({ reason, detail }: stream.Refusal): Refusal;
export function endOf({ reason, detail }: room.End): End;
}
declare module '@tickshard/client/wire/packet' {
import { type RoomStatus, type SeatStatus } from '@tickshard/client/generated/tickshard/v1/room';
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
export function readPacket(bytes: Uint8Array): Packet;
export function writePacket(acknowledged: number, status: SeatStatus, chunk: Chunk): Uint8Array;
}
declare module '@tickshard/client/wire/pulse' {
export class Pulse {
    #private;
    constructor(beat: () => void);
    get awakeMs(): number;
    stop(): void;
}
}
declare module '@tickshard/client/wire/replay' {
import { type RoomRecord } from '@tickshard/client/generated/tickshard/v1/room';
/** Yields each whole record, and throws at one that is cut short or damaged. */
export function readReplay(file: Uint8Array): Generator<{
    record: RoomRecord;
    size: number;
}, void>;
}
declare module '@tickshard/client/wire/retry' {
export class Retry {
    #private;
    constructor(url: string, longestPauseMs?: number);
    /** An attempt begins. The pause counts from here, so after a stream that has lasted the next is due at once. */
    attempt(now: number): void;
    succeeded(): void;
    /** Whether to attempt now. Call it again and again until it is. */
    due(now: number): boolean;
}
}
declare module '@tickshard/client/wire/snapshot' {
/** Where each of an entity's numbers is in its state. */
export const SLOT: {
    readonly x: 0;
    readonly z: 1;
    readonly facing: 2;
    readonly y: 3;
    readonly fields: 4;
    readonly kind: 20;
    readonly owner: 21;
    readonly side: 22;
    readonly teleports: 23;
};
export const SLOTS = 24;
export const FIELD_SLOTS = 16;
/** In a room with named fields, the kind of the entities that hold the room's own. A game is never shown them. */
export const ROOM_KIND = 4294967295;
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
export function readSnapshot(bytes: Uint8Array): Snapshot;
}
declare module '@tickshard/client/wire/stream' {
import { type ClientMessage, type ServerMessage } from '@tickshard/client/generated/tickshard/v1/stream';
import { type Refusal } from '@tickshard/client/wire/names';
/** The part of the standard `WebSocket` that the client uses. */
export interface WebSocketLike {
    binaryType: string;
    readonly bufferedAmount: number;
    send(data: Uint8Array<ArrayBuffer>): void;
    close(): void;
    addEventListener(type: 'message', listener: (event: {
        data: unknown;
    }) => void): void;
    addEventListener(type: 'open' | 'close' | 'error', listener: () => void): void;
}
export type WebSocketConstructor = new (url: string) => WebSocketLike;
export type Outgoing = NonNullable<ClientMessage['body']>;
export type Incoming = NonNullable<ServerMessage['body']>;
/** After `closed` or `failed`, nothing more is called. None is called from within a method of the stream. */
export interface StreamHandler {
    /** Throws if the message makes no sense, which fails the stream. */
    message(message: Incoming, tick: bigint): void;
    /** All that came together has been given to `message`. */
    drained?(): void;
    /** By the server, or as `disconnected`. */
    closed(why: Refusal): void;
    /** Trying again would not help. */
    failed(error: Error): void;
}
export function writeBatch(message: Outgoing): Uint8Array<ArrayBuffer>;
export function writeOpening(first: Outgoing): Uint8Array<ArrayBuffer>;
export class Stream {
    #private;
    /** Connects, and sends `first`. Send nothing more until the server has answered. */
    constructor(Socket: WebSocketConstructor, url: string, first: Outgoing, handler: StreamHandler);
    /** For a URL that the caller chose: if no socket can be made for it, this throws, and `failed` is not called. */
    orThrow(): this;
    send(message: Outgoing): void;
    /** Returns the handler the first time, which hears nothing more from the stream. */
    close(): StreamHandler | undefined;
    /** Sends what `writeBatch` gave. */
    write(bytes: Uint8Array<ArrayBuffer>): void;
}
}
declare module '@tickshard/client/wire/token' {
import { type SeatToken } from '@tickshard/client/generated/tickshard/v1/room';
import type { LinkResume, SeatProof } from '@tickshard/client/generated/tickshard/v1/stream';
export const FIRST_SPECTATOR = 1024;
export function readToken(text: string): SeatToken;
/** With no `resume`, the link begins afresh. */
export function prove(token: SeatToken, challenge: Uint8Array, gameVersion: string, resume?: LinkResume): SeatProof;
}
declare module '@tickshard/client/wire/values' {
import { FieldType, type Patch } from '@tickshard/client/generated/tickshard/v1/state';
/** A rotation. Its length is 1. */
export interface Quaternion {
    x: number;
    y: number;
    z: number;
    w: number;
}
/** The value of a named field. A 64-bit integer is a `bigint`. A change gives a new value, and leaves the old as it is. */
export type FieldValue = boolean | number | bigint | string | Quaternion | Uint8Array | readonly FieldValue[] | ReadonlyMap<string, FieldValue>;
/** Reads one of a snapshot's numbers, if the type is one that fits there. */
export function readSlot(type: FieldType, number: number, stepsPerUnit: number): FieldValue | undefined;
/** What a field has until it is set. A type that this client does not know has nothing. */
export function emptyOf(type: FieldType): FieldValue | undefined;
export function readRotation(bits: number): Quaternion;
/** Returns what `patch` makes of `old`. With no old value, it patches an empty one. */
export function patched(old: FieldValue | undefined, patch: Patch | undefined, stepsPerUnit: number): FieldValue;
/** About what the room counts a value for, against its limit on an entity's fields. */
export function weightOf(value: FieldValue): number;
}
