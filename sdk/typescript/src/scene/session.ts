// One login, over one stream after another: pings, silence, resumes and redirects.
import type { Login, Ping, Placed, Profile, Redirect } from '../generated/tickshard/v1/stream.js';
import { socketOf, type Transport, urlOf } from '../transport.js';
import { type Reason, type Refusal, refusalOf } from '../wire/names.js';
import { Pulse } from '../wire/pulse.js';
import { Retry } from '../wire/retry.js';
import { type Incoming, type Outgoing, Stream } from '../wire/stream.js';

export interface SessionHandler {
  /** Only once the player is placed, beginning with that. It throws at what makes no sense. */
  message(message: Incoming, tick: bigint): void;
  beat(): void;
  dropped(why: Refusal): void;
  redirected(address: string): void;
  /** The last call. */
  closed(why: Refusal, error?: Error): void;
}

/** The server pings every 10 s, but not during the 60 s that a client has to load. */
const SILENCE_MS = 30_000;
const LOADING_SILENCE_MS = 90_000;
const ATTEMPT_MS = 5000;
/** The server may take 30 s to notice a drop, and then waits for 15. */
const GIVE_UP_MS = 45_000;
/** Servers that drain into each other would pass a client round for ever. */
const HOPS = 8;
const PINGS = 4;
const PASSING: Reason[] = ['disconnected', 'timed_out', 'slow_reader', 'overloaded'];

/** Times are by the pulse's clock. */
type State =
  | { is: 'loggingIn' | 'open' | 'loggingOut'; stream: Stream }
  | { is: 'resuming'; stream: Stream | undefined; sinceMs: number }
  | { is: 'closed'; stream?: undefined };

export class Session {
  readonly #transport: Transport;
  readonly #handler: SessionHandler;
  readonly #pulse: Pulse;
  readonly #resume = { token: '', lastMessage: 0n, visit: 0, attempt: 0 };
  #retry: Retry;
  #url: string;
  /** What a login elsewhere repeats. It has a credential from a redirect until the player is placed. */
  #login: Login;
  #state: State;
  #heardMs = 0;
  #loading = false;
  /** A numbered message has come, whose sender waits to hear of that. */
  #owesConfirmation = false;
  /** The game has set a profile since its login, and a broken stream may have lost that. */
  #hasNewProfile = false;
  #hops = 0;
  /** Why the last stream was lost. */
  #failure: Refusal = { reason: 'disconnected', detail: '' };
  /** The latest, each with when it came. The fastest counts, since a hiccup only ever delays. */
  #pings: { ping: Ping; cameMs: number }[] = [];

  constructor(url: string, login: Login, transport: Transport, handler: SessionHandler) {
    this.#url = url;
    this.#retry = new Retry(url);
    this.#transport = transport;
    this.#handler = handler;
    this.#login = { ...login, credential: undefined };
    this.#state = { is: 'loggingIn', stream: this.#open(login).orThrow() };
    this.#pulse = new Pulse(() => this.#beat());
  }

  /** Where the player's messages go, while there is such a place. */
  get stream(): Stream | undefined {
    return this.#state.is === 'open' ? this.#state.stream : undefined;
  }

  get resumeToken(): string | undefined {
    return this.#resume.token || undefined;
  }

  get roundTripMs(): number | undefined {
    const measured = this.#pings.flatMap(({ ping }) => ping.roundTripUs / 1000 || []);
    return measured.length ? Math.min(...measured) : undefined;
  }

  get serverTimeMs(): number | undefined {
    const leads = this.#pings.map(({ ping, cameMs }) => Number(ping.serverTimeUs) / 1000 - cameMs);
    return leads.length ? Math.max(...leads) + performance.now() + (this.roundTripMs ?? 0) / 2 : undefined;
  }

  /** For a resume, and for a login after a redirect. */
  keepProfile(profile: Profile): void {
    this.#hasNewProfile = true;
    this.#login.profile = profile;
  }

  logOut(): void {
    const stream = this.stream;
    this.#resume.token = '';
    if (stream) {
      this.#confirm();
      stream.send({ $case: 'logout', value: {} });
      this.#state = { is: 'loggingOut', stream };
      this.#heardMs = this.#pulse.awakeMs;
    } else if (this.#state.is !== 'loggingOut') {
      this.#end({ reason: 'logged_out', detail: 'logged out with no stream' });
    }
  }

  close(): void {
    this.#state.stream?.close();
    this.#state = { is: 'closed' };
    this.#pulse.stop();
  }

  #open(login: Login): Stream {
    const first: Outgoing = { $case: 'login', value: login };
    return new Stream(socketOf(this.#transport), this.#url, first, {
      message: (message, tick) => this.#receive(message, tick),
      drained: () => this.#confirm(),
      closed: (why) => this.#lose(why),
      failed: (error) => this.#end({ reason: 'malformed', detail: error.message }, error),
    });
  }

  #receive(message: Incoming, tick: bigint): void {
    if (this.#state.is === 'loggingOut') {
      if (message.$case === 'receipt' || message.$case === 'answer') this.#handler.message(message, tick);
      return;
    }
    this.#heardMs = this.#pulse.awakeMs;
    const { $case, value } = message;
    if ($case === 'redirect') this.#follow(value);
    else if ($case === 'refused' && !this.stream) this.#lose(refusalOf(value));
    else if ($case === 'placed') this.#place(value);
    else if ($case === 'ping') this.#answer(value);
    else if (($case === 'message' || $case === 'receipt') && value.number > this.#resume.lastMessage) {
      this.#resume.lastMessage = value.number;
      this.#owesConfirmation ||= $case === 'message';
    }
    if (this.stream) this.#handler.message(message, tick);
  }

  #confirm(): void {
    if (this.#owesConfirmation) this.stream?.send({ $case: 'received', value: this.#resume.lastMessage });
    this.#owesConfirmation = false;
  }

  #place({ resumeToken, visit, droppedFor }: Placed): void {
    const { stream } = this.#state;
    if (stream) this.#state = { is: 'open', stream };
    Object.assign(this.#resume, { token: resumeToken || this.#resume.token, visit, attempt: 0 });
    this.#login = { ...this.#login, credential: undefined, scene: 0, line: 0 };
    const { profile } = this.#login;
    if (profile && this.#hasNewProfile && droppedFor !== undefined) stream?.send({ $case: 'profile', value: profile });
    this.#retry.succeeded();
    this.#loading = true;
    this.#hops = 0;
  }

  #answer(ping: Ping): void {
    this.#loading = false;
    this.#pings = [{ ping, cameMs: performance.now() }, ...this.#pings].slice(0, PINGS);
    const pong = { serverTimeUs: ping.serverTimeUs, lastMessage: this.#resume.lastMessage };
    this.stream?.send({ $case: 'pong', value: pong });
  }

  #follow({ address, pass }: Redirect): void {
    if (this.#hops++ >= HOPS) {
      this.#end({ reason: 'shutdown', detail: `redirected over ${HOPS} times in a row` });
      return;
    }
    this.#url = urlOf(this.#transport, address);
    this.#login.credential = { $case: 'pass', value: pass };
    Object.assign(this.#resume, { token: '', lastMessage: 0n, visit: 0, attempt: 0 });
    this.#pings = [];
    this.#retry = new Retry(this.#url);
    this.#reconnect();
    this.#handler.redirected(address);
  }

  /** The stream is over. If the network may be to blame, the login is not. */
  #lose(why: Refusal): void {
    const state = this.#state;
    const passing = PASSING.includes(why.reason);
    this.#failure = why;
    if (state.is === 'open' && passing && this.#resume.token) {
      this.#reconnect();
      this.#handler.dropped(why);
    } else if (state.is === 'resuming' && (passing || why.reason === 'rate_limited')) {
      this.#reconnect(state.sinceMs);
    } else {
      this.#end(why);
    }
  }

  /** Gives up instead, if the stream has been lost for too long. */
  #reconnect(sinceMs = this.#pulse.awakeMs): void {
    if (this.#pulse.awakeMs - sinceMs >= GIVE_UP_MS) {
      this.#end(this.#failure);
      return;
    }
    this.#state.stream?.close();
    const due = this.#retry.due(performance.now());
    this.#state = { is: 'resuming', sinceMs, stream: due ? this.#attempt() : undefined };
  }

  #attempt(): Stream {
    this.#retry.attempt(performance.now());
    this.#heardMs = this.#pulse.awakeMs;
    if (this.#login.credential) return this.#open(this.#login);
    this.#resume.attempt++;
    const credential = { $case: 'resume', value: this.#resume } as const;
    return this.#open({ credential, scene: 0, line: 0, profile: undefined, noScene: false });
  }

  #beat(): void {
    const state = this.#state;
    const brief = state.is === 'resuming' || state.is === 'loggingOut';
    const patienceMs = brief ? ATTEMPT_MS : this.#loading ? LOADING_SILENCE_MS : SILENCE_MS;
    if (state.is === 'resuming' && !state.stream) this.#reconnect(state.sinceMs);
    else if (this.#pulse.awakeMs - this.#heardMs <= patienceMs) this.#handler.beat();
    else this.#lose({ reason: 'timed_out', detail: 'the server has gone silent' });
  }

  #end(why: Refusal, error?: Error): void {
    if (this.#state.is === 'closed') return;
    this.close();
    this.#handler.closed(why, error);
  }
}
