// A link to a room, which each new stream resumes. Arriving packets drive it as the timer does,
// since a hidden tab gets only the first.
import type { RoomRecord, RoomStatus, SeatRecord, SeatStatus, SeatToken } from '../generated/tickshard/v1/room.js';
import type { LinkResume, Relocation } from '../generated/tickshard/v1/stream.js';
import { RoomLog, SeatLog } from './logs.js';
import { type End, type EndReason, endOf, type Reason, type Refusal } from './names.js';
import { readPacket, writePacket } from './packet.js';
import { Pulse } from './pulse.js';
import { Retry } from './retry.js';
import { type Incoming, Stream, type WebSocketConstructor } from './stream.js';
import { prove } from './token.js';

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

const SILENT_STREAM_MS = 5000;
const SILENT_ROOM_MS = 120_000;
const UNREACHED_ROOM_MS = 15_000;
/** A room that has been rebuilt waits four times this long for its clients. */
const LONGEST_PAUSE_MS = 500;
const MOST_HOSTS = 8;
const KEEP_ALIVE_MS = 150;
/** An acknowledgement waits this long for an input to go with, unless much has come. */
const ACKNOWLEDGE_MS = 40;
const ACKNOWLEDGE_BYTES = 64 * 1024;
const PACKETS_PER_MS = 0.2;
const PACKET_BURST = 16;

const PASSING: Reason[] = ['disconnected', 'timed_out', 'slow_reader', 'rate_limited', 'overloaded', 'link_ended'];
const ENDS: Partial<Record<Reason, EndReason>> = {
  not_found: 'bad_token',
  unsupported_version: 'unsupported_version',
  malformed: 'malformed',
  too_large: 'malformed',
  shutdown: 'shutdown',
  kicked: 'kicked',
  barred: 'kicked',
};

type State =
  | { is: 'waiting' | 'ended'; stream?: undefined }
  | { is: 'asking' | 'open'; stream: Stream }
  | { is: 'proving'; stream: Stream; challenge: Uint8Array };

export class Link {
  readonly #setup: LinkSetup;
  readonly #handler: LinkHandler;
  #roomLog = new RoomLog(0);
  readonly #seatLog = new SeatLog();
  #retry: Retry;
  readonly #pulse: Pulse;
  #state: State = { is: 'waiting' };
  /** Where to look for the room. The first is the one in use. */
  #hosts: string[];
  /** From the first packet on: what its stream's challenge gave, and how many inputs came before this client's. */
  #client: { id: bigint; earlierInputs: bigint } | undefined;
  /** These two are by the pulse's clock. */
  #streamHeardMs = 0;
  #roomHeardMs = 0;
  /** Why the last stream was lost. */
  #failure = '';
  #heardMs = performance.now();
  #sentMs = 0;
  #allowance = PACKET_BURST;
  #owesAnswer = false;
  #flushQueued = false;

  constructor(setup: LinkSetup, handler: LinkHandler) {
    this.#setup = setup;
    this.#handler = handler;
    this.#hosts = [setup.token.address, ...setup.token.otherHosts];
    this.#retry = new Retry(this.#url, LONGEST_PAUSE_MS);
    this.#connect().orThrow();
    this.#pulse = new Pulse(() => this.#beat());
  }

  /** The bytes of the seat's log that the room has not acknowledged. Whoever appends bounds them. */
  get backlog(): number {
    return this.#seatLog.backlog;
  }

  get signal(): Signal {
    return { roundTripMs: this.#seatLog.roundTripMs, silenceMs: performance.now() - this.#heardMs };
  }

  /** All that one turn of the event loop appends leaves together. */
  append(body: NonNullable<SeatRecord['body']>): void {
    this.#seatLog.append(body);
    if (this.#flushQueued) return;
    this.#flushQueued = true;
    queueMicrotask(() => {
      this.#flushQueued = false;
      this.#flush();
    });
  }

  /** The room's log has the first `count` of this client's inputs or commands. */
  settle(count: number): void {
    this.#seatLog.settle(count);
  }

  /** What was appended leaves first, as far as a stream is open and the room's window allows. */
  close(): void {
    const state = this.#state;
    while (state.is === 'open' && this.#seatLog.sendable > 0) this.#sendPacket(state.stream, performance.now());
    this.#stop();
  }

  get #url(): string {
    return this.#setup.urlOf(this.#hosts[0] ?? '');
  }

  #stop(): void {
    this.#state.stream?.close();
    this.#state = { is: 'ended' };
    this.#pulse.stop();
  }

  #connect(): Stream {
    this.#retry.attempt(performance.now());
    const stream = new Stream(
      this.#setup.Socket,
      this.#url,
      { $case: 'askChallenge', value: {} },
      {
        message: (message) => this.#receive(message),
        drained: () => this.#flush(),
        closed: (why) => this.#lose(why),
        failed: (error) => this.#end({ reason: 'malformed', detail: error.message }, error),
      },
    );
    this.#state = { is: 'asking', stream };
    return stream;
  }

  #receive(message: Incoming): void {
    const state = this.#state;
    if (message.$case === 'challenge') {
      if (state.is !== 'asking') throw new Error('a second challenge came');
      const proof = prove(this.#setup.token, message.value, this.#setup.gameVersion, this.#resume());
      state.stream.send({ $case: 'proof', value: proof });
      this.#state = { is: 'proving', stream: state.stream, challenge: message.value };
    } else if (message.$case === 'packet') {
      if (state.is === 'asking') throw new Error('a packet came before the challenge');
      const packet = readPacket(message.value);
      if (state.is === 'proving') {
        if (this.#client) this.#handler.resumed();
        const id = new DataView(state.challenge.slice().buffer).getBigUint64(0, true);
        this.#client ??= { id, earlierInputs: packet.status.earlierInputs ?? 0n };
        this.#state = { is: 'open', stream: state.stream };
        this.#retry.succeeded();
      }
      this.#take(packet);
    } else if (message.$case === 'relocation') {
      this.#relocate(message.value);
    }
  }

  /** Sets both logs up for a new link, if there has been one before. */
  #resume(): LinkResume | undefined {
    if (!this.#client) return undefined;
    const { sharesLog } = this.#handler;
    this.#roomLog = new RoomLog(sharesLog ? this.#roomLog.taken : 0);
    this.#seatLog.restart();
    return {
      client: this.#client.id,
      received: BigInt(sharesLog ? this.#roomLog.taken : this.#handler.ownStatus().framesRun),
      firstInput: this.#client.earlierInputs + BigInt(this.#seatLog.settled),
    };
  }

  #relocate({ address, shard }: Relocation): void {
    this.#setup.token.shard = shard;
    if (address) this.#hosts = [...new Set([address, ...this.#hosts])].slice(0, MOST_HOSTS);
    // Two hosts may each name the other for a moment, so only a room's own word is followed at once.
    if (this.#state.is === 'open') this.#retry = new Retry(this.#url, LONGEST_PAUSE_MS);
    this.#reconnect();
  }

  #take({ acknowledged, status, chunks }: ReturnType<typeof readPacket>): void {
    this.#streamHeardMs = this.#roomHeardMs = this.#pulse.awakeMs;
    this.#owesAnswer = true;
    this.#heardMs = performance.now();
    this.#seatLog.acknowledge(acknowledged, this.#heardMs);
    for (const chunk of chunks) this.#roomLog.add(chunk);
    while (this.#state.is === 'open') {
      const next = this.#roomLog.next();
      if (!next) break;
      this.#handler.record(next.record, next.size);
    }
    if (this.#state.is === 'open') this.#handler.status(status);
    if (status.end) this.#end(endOf(status.end));
    else if (status.moved && this.#state.is === 'open') this.#relocate(status.moved);
  }

  #flush(): void {
    const state = this.#state;
    if (state.is !== 'open') return;
    const now = performance.now();
    const quietMs = now - this.#sentMs;
    const due =
      this.#seatLog.sendable > 0 ||
      quietMs >= (this.#owesAnswer ? ACKNOWLEDGE_MS : KEEP_ALIVE_MS) ||
      (!this.#handler.full() && this.#roomLog.unacknowledged >= ACKNOWLEDGE_BYTES);
    const allowance = Math.min(this.#allowance + quietMs * PACKETS_PER_MS, PACKET_BURST);
    if (!due || allowance < 1) return;
    this.#allowance = allowance;
    this.#sentMs = now;
    this.#owesAnswer = false;
    do {
      this.#sendPacket(state.stream, now);
      this.#allowance--;
    } while (this.#seatLog.sendable > 0 && this.#allowance >= 1);
  }

  #sendPacket(stream: Stream, now: number): void {
    const acknowledged = this.#roomLog.acknowledge(this.#handler.full());
    const packet = writePacket(acknowledged, this.#handler.ownStatus(), this.#seatLog.nextChunk(now));
    stream.send({ $case: 'packet', value: packet });
  }

  #beat(): void {
    const { awakeMs } = this.#pulse;
    const patienceMs = this.#client ? SILENT_ROOM_MS : UNREACHED_ROOM_MS;
    if (awakeMs - this.#roomHeardMs > patienceMs) {
      const detail = `no answer from ${this.#url} in ${patienceMs / 1000} s; the last stream: ${this.#failure}`;
      this.#end({ reason: 'timed_out', detail });
    } else if (this.#state.is === 'waiting') {
      this.#reconnect();
    } else if (awakeMs - this.#streamHeardMs > SILENT_STREAM_MS) {
      this.#lose({ reason: 'timed_out', detail: `silent for ${SILENT_STREAM_MS / 1000} s` });
    } else {
      this.#flush();
    }
  }

  #lose({ reason, detail }: Refusal): void {
    this.#failure = detail ? `${reason} (${detail})` : reason;
    if (this.#state.is === 'asking') this.#hosts.push(...this.#hosts.splice(0, 1));
    if (PASSING.includes(reason)) this.#reconnect();
    else this.#end({ reason: ENDS[reason] ?? 'unknown', detail });
  }

  #reconnect(): void {
    this.#state.stream?.close();
    this.#state = { is: 'waiting' };
    if (!this.#retry.due(performance.now())) return;
    this.#streamHeardMs = this.#pulse.awakeMs;
    this.#connect();
  }

  #end(end: End, error?: Error): void {
    if (this.#state.is === 'ended') return;
    this.#stop();
    this.#handler.ended(end, error);
  }
}
