// One stream in a WebSocket: the opening, and batches both ways. It knows nothing of what the messages mean.
import {
  type ClientMessage,
  clientBatchEncode,
  type ServerMessage,
  serverBatchDecode,
} from '../generated/tickshard/v1/stream.js';
import { atMost } from '../limits.js';
import { concat, delimited, Reader } from './bytes.js';
import { type Refusal, refusalOf } from './names.js';

/** The part of the standard `WebSocket` that the client uses. */
export interface WebSocketLike {
  binaryType: string;
  readonly bufferedAmount: number;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void;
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

const OPENING = [0x54, 0x4b, 0x53, 1];
const MAX_BATCH_BYTES = 65_536;
/** A socket that has more than this waiting is taken as broken. */
const MAX_UNSENT_BYTES = 256 * 1024;

export function writeBatch(message: Outgoing): Uint8Array<ArrayBuffer> {
  const batch = clientBatchEncode({ messages: [{ body: message }] }).finish();
  atMost("a message's size in bytes", batch.length, MAX_BATCH_BYTES);
  return delimited(batch);
}

export function writeOpening(first: Outgoing): Uint8Array<ArrayBuffer> {
  return concat(OPENING, writeBatch(first));
}

export class Stream {
  #unopened: TypeError | undefined;
  #socket: WebSocketLike | undefined;
  #handler: StreamHandler | undefined;

  /** Connects, and sends `first`. Send nothing more until the server has answered. */
  constructor(Socket: WebSocketConstructor, url: string, first: Outgoing, handler: StreamHandler) {
    const opening = writeOpening(first);
    this.#handler = handler;
    try {
      // A browser would take `127.0.0.1:7400` for a path on the page's own server.
      if (!/^(ws|http)s?:\/\//i.test(url)) throw new Error('the URL must begin with ws:// or wss://');
      this.#socket = new Socket(url);
    } catch (cause) {
      const error = new TypeError(`cannot open ${url}: ${messageOf(cause)}`, { cause });
      this.#unopened = error;
      queueMicrotask(() => this.close()?.failed(error));
      return;
    }
    const broken = () => this.#break(`the connection to ${url} broke, or could not be made`);
    this.#socket.binaryType = 'arraybuffer';
    this.#socket.addEventListener('open', () => this.write(opening));
    this.#socket.addEventListener('message', ({ data }) => this.#receive(data));
    this.#socket.addEventListener('error', broken);
    this.#socket.addEventListener('close', broken);
  }

  /** For a URL that the caller chose: if no socket can be made for it, this throws, and `failed` is not called. */
  orThrow(): this {
    if (!this.#unopened) return this;
    this.close();
    throw this.#unopened;
  }

  send(message: Outgoing): void {
    this.write(writeBatch(message));
  }

  /** Returns the handler the first time, which hears nothing more from the stream. */
  close(): StreamHandler | undefined {
    const handler = this.#handler;
    this.#handler = undefined;
    if (handler) this.#socket?.close();
    return handler;
  }

  /** Sends what `writeBatch` gave. */
  write(bytes: Uint8Array<ArrayBuffer>): void {
    if (!this.#handler || !this.#socket) return;
    try {
      if (this.#socket.bufferedAmount > MAX_UNSENT_BYTES) throw new Error('the server is not reading');
      this.#socket.send(bytes);
    } catch (cause) {
      // Nothing later may follow a gap.
      this.#socket.close();
      this.#socket = undefined;
      queueMicrotask(() => this.#break(`cannot send: ${cause}`));
    }
  }

  #break(detail: string): void {
    this.close()?.closed({ reason: 'disconnected', detail });
  }

  #receive(data: unknown): void {
    try {
      if (typeof data === 'string') throw new Error('a WebSocket message is text');
      const reader = new Reader(new Uint8Array(data as ArrayBuffer));
      while (this.#handler && !reader.done) {
        const { messages, tick } = serverBatchDecode(reader.delimited());
        for (const { body } of messages) {
          if (body?.$case === 'closed') this.close()?.closed(refusalOf(body.value));
          else if (body) this.#handler?.message(body, tick);
        }
      }
      this.#handler?.drained?.();
    } catch (cause) {
      this.close()?.failed(new Error(`the server sent something malformed: ${messageOf(cause)}`, { cause }));
    }
  }
}

function messageOf(cause: unknown): string {
  return cause instanceof Error ? cause.message : `${cause}`;
}
