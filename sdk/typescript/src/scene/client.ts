// A player in a scene.
import { Emitter } from '../emitter.js';
import type * as wire from '../generated/tickshard/v1/stream.js';
import { atMost, PAYLOAD_BYTES } from '../limits.js';
import { type Transport, transportOf } from '../transport.js';
import { type Walls, WallsReceiver } from '../walls.js';
import { readMoves } from '../wire/moves.js';
import { reasonOf, refusalOf } from '../wire/names.js';
import { type Incoming, type Outgoing, writeBatch } from '../wire/stream.js';
import { audienceOf, credentialOf, destinationOf, readPlaced, readVector, reportOf, writeProfile } from './convert.js';
import type { SceneEvents } from './events.js';
import { type Entry, Lobby, readEntry } from './lobby.js';
import { Outbox, type Sent } from './outbox.js';
import { Session } from './session.js';
import type { Pose } from './trail.js';
import type { Audience, Character, Destination, Motion, Profile, SceneOptions, Team } from './types.js';
import { View } from './view.js';

/** A game may report at each frame that it draws, which would be over the server's rate. */
const REPORT_GAP_MS = 25;
/** Between two moves, that would be 200 units a second. */
const SNAP_DISTANCE = 20;
/** The map of a player who is in no scene. */
const NO_MAP = 0;

/** The methods that send return false, and send nothing, until the player is placed and while its stream is lost. */
export class SceneClient extends Emitter<SceneEvents> {
  /** Pass it as the options of a room, to reach that as this scene is reached. */
  readonly transport: Transport;
  /** The requests about matches and teams. */
  readonly lobby: Lobby = new Lobby(() => this.#session.stream);
  readonly #session: Session;
  readonly #view: View;
  readonly #outbox = new Outbox();
  readonly #load: SceneOptions['load'];
  #loadedMap: number | undefined;
  #loading = false;
  /** The placement that `ready` has yet to answer. */
  #unanswered: wire.Placed | undefined;
  #heldReport: { batch: Uint8Array<ArrayBuffer>; stopped: boolean } | undefined;
  #reportedMs = -Infinity;
  /** How many corrections the game has been given since its last placement. */
  #corrections = 0;
  #team: Team | undefined;
  #entry: Entry | undefined;
  /** The entry as the server has last told it, in a form that can be compared. */
  #toldEntry = '';
  /** That of the latest placement, which is empty if that has no map. */
  #mapHash = '';
  #wantsWalls = false;
  readonly #walls = new WallsReceiver();

  private constructor(url: string, options: SceneOptions) {
    super();
    const { scene = 0, line = 0, noScene = false, profile, snapDistance = SNAP_DISTANCE } = options;
    this.#view = new View(snapDistance);
    this.transport = transportOf(url, options);
    this.#load = options.load;
    const credential = credentialOf(options.login);
    const login = { credential, scene, line, noScene, profile: profile && writeProfile(profile) };
    this.#session = new Session(url, login, this.transport, {
      message: (message, tick) => this.#receive(message, Number(tick)),
      beat: () => this.#sendReportIfDue(),
      dropped: (why) => this.emit('dropped', why),
      redirected: (address) => {
        this.#giveUpPosts();
        this.emit('redirected', { address });
      },
      closed: (why, error) => {
        if (error) this.emit('error', error);
        this.#giveUpPosts();
        this.lobby.abandon(why.reason);
        this.emit('closed', why);
        this.mute();
      },
    });
  }

  /** Connects to a `ws:` or `wss:` URL and logs in. The answer is `placed` or `closed`. A bad URL throws. */
  static connect(url: string, options: SceneOptions): SceneClient {
    return new SceneClient(url, options);
  }

  /** Everyone in view, as of the last event. */
  get view(): ReadonlySet<Character> {
    return this.#view.characters;
  }

  /** The player's team, as of the last `teamChanged`. */
  get team(): Team | undefined {
    return this.#team;
  }

  /** The player's latest search for a seat, as of the last `entryChanged`. It stays here once it has ended. */
  get entry(): Entry | undefined {
    return this.#entry;
  }

  /** The walls of the scene that the player was last placed in, once they have come. */
  get walls(): Walls | undefined {
    return this.#walls.walls;
  }

  /** Has the client get the walls of this scene's map and of each later one. The event `walls` brings them. */
  wantWalls(): void {
    this.#wantsWalls = true;
    this.#seeToWalls();
  }

  /**
   * With this, another client can take the login over, as after a reload. That one gets the messages that this one had
   * not yet confirmed. Keep it as secret as a ticket.
   */
  get resumeToken(): string | undefined {
    return this.#session.resumeToken;
  }

  /** Known from a second after `arrived`. */
  get roundTripMs(): number | undefined {
    return this.#session.roundTripMs;
  }

  /** The server's monotonic clock, as far as its pings tell. */
  get serverTimeMs(): number | undefined {
    return this.#session.serverTimeMs;
  }

  /**
   * Where to draw someone now. That is about 160 ms in the past, between two of its moves or along its path, so it is
   * smooth at any frame rate. `who.motion` is what the server said last.
   */
  poseOf(who: Character): Pose {
    return this.#view.poseOf(who);
  }

  /**
   * Says where the player is, while it moves and when it stops. Of calls in quick succession the newest is sent, and
   * also a stop, and the last before a message. It returns false in a `placed` or `jumped` listener, and from then
   * until the map is loaded.
   */
  report(motion: Motion): boolean {
    const value = reportOf(motion, this.#corrections);
    const batch = writeBatch({ $case: 'report', value });
    if (!this.#session.stream || this.#unanswered) return false;
    if (this.#heldReport?.stopped && !value.stopped) this.#sendReport();
    this.#heldReport = { batch, stopped: value.stopped };
    this.#sendReportIfDue();
    return true;
  }

  /**
   * Sends a game-defined message of up to 4 KiB. It arrives once, also if the stream breaks, or else `refused` or
   * `undelivered` follows. It also returns false while too many earlier ones wait for their answers.
   */
  send(kind: number, data: Uint8Array, to: Audience = 'view'): boolean {
    atMost("a message's size in bytes", data.length, PAYLOAD_BYTES);
    // The data is copied, since the game may use its buffer again before a resume sends it.
    const post = { kind, data: new Uint8Array(data), audience: audienceOf(to), number: this.#outbox.nextNumber };
    return !this.#outbox.isFull && this.#post({ post, to });
  }

  /** Replaces the player's profile. */
  setProfile(profile: Profile): boolean {
    const value = writeProfile(profile);
    const sent = this.#send({ $case: 'profile', value });
    if (sent) this.#session.keepProfile(value);
    return sent;
  }

  /**
   * Asks to go elsewhere; a leader can take its `team`. The answer is `placed` or `jumped`, perhaps after `casting`,
   * or else `transferRefused`.
   */
  transfer(to: Destination, { team = false }: { team?: boolean } = {}): boolean {
    return this.#send({ $case: 'transfer', value: { destination: destinationOf(to), team } });
  }

  /**
   * Removes the player at once. The answer is `closed`. During a resume it only gives up, and the player stays as
   * dropped until its grace ends.
   */
  logOut(): void {
    this.#sendReport();
    this.#session.logOut();
  }

  /** Stops at once, with no further event. Unless it has logged out, the player stays for 15 s, as after any drop. */
  close(): void {
    this.#session.close();
    this.lobby.abandon('disconnected');
    this.mute();
  }

  #send(message: Outgoing): boolean {
    const { stream } = this.#session;
    // A portal's reach and a message's audience go by the last report.
    this.#sendReport();
    stream?.send(message);
    return stream !== undefined;
  }

  #post(sent: Sent): boolean {
    const isSent = this.#send({ $case: 'post', value: sent.post });
    if (isSent) this.#outbox.keep(sent);
    return isSent;
  }

  #settle({ post, failure }: wire.Receipt): void {
    const sent = this.#outbox.settle(post);
    if (sent && failure?.$case === 'refused') this.emit('refused', refusalOf(failure.value));
    else if (sent && failure) this.#tellUndelivered(sent);
  }

  #giveUpPosts(): void {
    for (const sent of this.#outbox.rewind(0n)) this.#tellUndelivered(sent);
  }

  #tellUndelivered({ post: { kind, data }, to }: Sent): void {
    this.emit('undelivered', { kind, data, to });
  }

  #sendReportIfDue(): void {
    if (performance.now() - this.#reportedMs >= REPORT_GAP_MS) this.#sendReport();
  }

  #sendReport(): void {
    if (!this.#heldReport) return;
    this.#session.stream?.write(this.#heldReport.batch);
    this.#heldReport = undefined;
    this.#reportedMs = performance.now();
  }

  #receive({ $case, value }: Incoming, tick: number): void {
    switch ($case) {
      case 'moves':
        for (const move of readMoves(value)) this.emit('moved', { who: this.#view.move(move, tick), tick });
        break;
      case 'appear':
        this.emit('appeared', { who: this.#view.appear(value, tick), entered: value.entered, tick });
        break;
      case 'leave':
        this.emit('left', { who: this.#view.leave(value.entity), exited: value.exited });
        break;
      case 'profile':
        this.emit('profileChanged', { who: this.#view.changeProfile(value) });
        break;
      case 'message':
        this.emit('message', { sender: value.sender, kind: value.kind, data: value.data });
        break;
      case 'receipt':
        this.#settle(value);
        break;
      case 'placed':
        this.#place(value);
        break;
      case 'team':
        this.#setTeam(value);
        break;
      case 'answer':
        this.lobby.settle(value);
        break;
      case 'entry':
        this.#setEntry(value);
        break;
      case 'invitation':
        this.emit('invited', value);
        break;
      case 'walls':
      case 'doors':
        if (this.#walls.take(value)) this.#seeToWalls();
        break;
      case 'correction': {
        const { reason, position, facing } = value;
        this.#heldReport = undefined;
        this.#corrections++;
        this.emit('corrected', { reason: reasonOf(reason), position: readVector(position), facing });
        break;
      }
      case 'refused':
      case 'transferRefused':
        this.emit($case, refusalOf(value));
        break;
      case 'arrived':
        this.emit($case, undefined);
        break;
      case 'casting':
        this.emit($case, value);
        break;
      case 'seat':
        this.emit('seated', value);
    }
  }

  #place(placed: wire.Placed): void {
    this.#heldReport = undefined;
    this.#unanswered = placed;
    this.#corrections = 0;
    if (placed.droppedFor !== undefined) for (const lost of this.#outbox.rewind(placed.lastPost)) this.#post(lost);
    this.lobby.flush();
    if (placed.jump) {
      this.emit('jumped', { position: readVector(placed.position), facing: placed.facing });
    } else {
      for (const entity of this.#view.entities) this.emit('left', { who: this.#view.leave(entity), exited: false });
      this.#walls.restart(placed.mapHash === this.#mapHash);
      this.#mapHash = placed.mapHash;
      this.emit('placed', readPlaced(placed));
      this.#seeToWalls();
    }
    this.#setTeam(placed.team);
    // Only now that the game knows of it, so that no report about the old place can follow.
    if (!this.#loading) void this.#getReady();
  }

  /** Tells the game of the walls if they are there, and otherwise asks for them. */
  #seeToWalls(): void {
    if (this.walls) this.emit('walls', this.walls);
    else if (this.#wantsWalls && this.#mapHash) this.#send({ $case: 'askWalls', value: true });
  }

  /** Each placement repeats the team, and a team with no members stands for none. */
  #setTeam(told: wire.Team | undefined): void {
    const team = told?.members.length ? { ...told, code: told.code || undefined } : undefined;
    if (isSameTeam(team, this.#team)) return;
    this.#team = team;
    this.emit('teamChanged', { team });
  }

  /** A resume brings the entry again. */
  #setEntry(told: wire.Entry): void {
    const text = `${Object.values({ ...told, why: told.why && Object.values(told.why) })}`;
    if (text === this.#toldEntry) return;
    this.#toldEntry = text;
    this.#entry = readEntry(told);
    this.emit('entryChanged', { entry: this.#entry });
  }

  /** A placement that comes during a load is seen to after it. */
  async #getReady(): Promise<void> {
    while (this.#unanswered && this.#session.stream) {
      const { map, visit } = this.#unanswered;
      if (!this.#load || map === NO_MAP || map === this.#loadedMap) {
        this.#unanswered = undefined;
        this.#send({ $case: 'ready', value: { visit } });
        return;
      }
      this.#loading = true;
      try {
        await this.#load(map);
      } catch (cause) {
        this.emit('error', new Error(`map ${map} could not be loaded`, { cause }));
        this.logOut();
      }
      this.#loadedMap = map;
      this.#loading = false;
    }
  }
}

function isSameTeam(a: Team | undefined, b: Team | undefined): boolean {
  return a?.id === b?.id && a?.leader === b?.leader && a?.code === b?.code && `${a?.members}` === `${b?.members}`;
}
