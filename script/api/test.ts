// All that a test imports from 'tickshard/test'. A trial runs rules with no server, and a test steps it by hand.
import { type Arena, arena } from './arena.ts';
import { type Npc, type Player, type Profile, player } from './characters.ts';
import { choose, Definition, entries, host, running } from './host.ts';
import type { BackendError, GameEvent, Question } from './place.ts';
import { type Order, orderOf, type Scene, scene } from './scene.ts';
import { type Json, type Payload, type Point, type Presence, Received } from './values.ts';

export { assert } from './assert.ts';

const tests: { name: string; run: () => unknown }[] = [];

/** Adds a test. Each runs in an engine of its own, with the file's first lines run anew. */
export function test(name: string, run: () => unknown): void {
  tests.push({ name, run });
}

entries.listTests = () => tests.map(({ name }) => String(name));
entries.runTest = (index: number) => void tests[index]?.run();

/** An event or a message that the rules have sent. */
export class Told extends Received {
  /** @internal */
  constructor(
    readonly kind: number,
    data: Uint8Array,
  ) {
    super(data);
  }
}

function told(sent: [number, Uint8Array][]): Told[] {
  return sent.map(([kind, data]) => new Told(kind, data));
}

export interface TrialOptions {
  /** A map, by the name that the config gives it. */
  map?: string;
  settings?: object;
}

let latest: unknown;

/** A test can have one trial at a time. Nothing is stored or answered until the test says so. */
abstract class Trial<State> {
  protected constructor(rules: Definition<State>, kind: string, options: object) {
    if (!(rules instanceof Definition) || rules.kind !== kind) throw new TypeError(`expected the rules of a ${kind}`);
    choose(rules);
    latest = this;
    host(`trial.${kind}`, options);
  }

  protected step<T = void>(name: string, ...parts: unknown[]): T {
    if (latest !== this) throw new Error('a later trial has replaced this one');
    return host(`trial.${name}`, ...parts);
  }

  /** The rules' own state, which the test may read and change. */
  get state(): State {
    return running.state as State;
  }

  /** Runs ticks for so many seconds, or until a match is over. */
  advance(seconds: number): void {
    this.step('advance', seconds);
  }

  /** Stores the events that the rules have emitted, and returns those that the backend gets. */
  store(): GameEvent[] {
    return this.step('store');
  }

  /** The questions that have no answer yet, oldest first. */
  questions(): Question[] {
    return this.step('questions');
  }

  answer(question: Question, data: unknown): void {
    this.step('answer', question.id, data);
  }

  /** Has a question fail. */
  fail(question: Question, reason: BackendError['reason'] = 'timed_out'): void {
    this.step('fail', question.id, reason);
  }

  /** Calls the rules as the backend does. A refusal throws. */
  call(kind: string, data?: unknown): Json {
    return this.step('call', kind, data);
  }

  /** Replaces the settings, as a reload would. */
  setSettings(settings: object): void {
    this.step('setSettings', settings);
  }
}

export interface SeatOptions {
  side?: number;
  data?: unknown;
}

/** An arena at 30 Hz with a fixed seed. By default it has one seat. */
export class ArenaTrial<State> extends Trial<State> {
  constructor(rules: Definition<State>, options: TrialOptions & { seats?: SeatOptions[]; data?: unknown } = {}) {
    super(rules, 'arena', { seats: [{}], ...options });
  }

  /** The arena, which the test may read and change between ticks. */
  // biome-ignore lint/suspicious/noExplicitAny: a trial does not know the room's fields.
  get arena(): Arena<any> {
    return arena;
  }

  /** Queues a command for the next tick, from a client that saw the arena `lag` seconds earlier. */
  command(seat: number, data?: Payload, lag = 0): void {
    this.step('command', seat, data, lag);
  }

  /** Queues a change of presence for the next tick. */
  setPresence(seat: number, presence: Presence): void {
    this.step('setPresence', seat, presence);
  }

  /** Seats a newcomer, and returns its seat. A refusal throws. */
  join(options: SeatOptions & { replaces?: number } = {}): number {
    return this.step('join', options);
  }

  tick(): void {
    this.step('tick');
  }

  /** Runs the last tick of a room that is being aborted, as for `'time_limit'`. */
  end(reason: string): void {
    this.step('end', reason);
  }

  /** Takes the events that a seat has been told. */
  events(seat: number): Told[] {
    return told(this.step('events', seat));
  }

  /** What the rules have finished the match with: its JSON, or else its bytes. */
  get result(): Json {
    const bytes = this.step<Uint8Array | undefined>('result');
    return bytes && (new Received(bytes).json() ?? bytes);
  }

  get resultData(): Json {
    return this.step('resultData');
  }
}

/** Line 1 of scene 1 in zone 1, with nobody in it. */
export class SceneTrial<State> extends Trial<State> {
  constructor(rules: Definition<State>, options: TrialOptions = {}) {
    super(rules, 'scene', options);
  }

  /** The scene, as the rules have it. */
  get scene(): Scene {
    return scene;
  }

  /** Puts a player in, whose ticket signs `profile`. */
  enter(id: bigint | number, position: Point, profile: Partial<Profile> = {}): Player {
    this.step('enter', id, position, profile);
    return player(BigInt(id));
  }

  /** Moves a player, whatever walls are in the way. */
  walk(who: Player, position: Point): void {
    this.step('walk', who.id, position);
  }

  exit(who: Player): void {
    this.step('exit', who.id);
  }

  /** Shows the rules a message to the sender's view, or to an NPC. Returns what they make of it. */
  say(who: Player, kind: number, data?: Payload, to?: Npc): 'deliver' | 'keep' | { refused: string } {
    return this.step('say', who.id, kind, data, to?.id);
  }

  /** Asks the rules whether a report of a player's stands, and moves the player if it does. */
  report(who: Player, to: Point, found: { offMap?: boolean; tooFast?: boolean } = {}): boolean {
    return this.step('report', who.id, to, found);
  }

  /** Asks the rules whether a player may go to a scene. Returns their refusal, if any. */
  transfer(who: Player, to: number): string | undefined {
    return this.step('transfer', who.id, to);
  }

  /** The top speed that the rules have given a player. */
  topSpeed(who: Player): number | undefined {
    return this.step('topSpeed', who.id);
  }

  /** Takes the messages that the rules have sent a player. */
  messages(who: Player): Told[] {
    return told(this.step('messages', who.id));
  }

  /** Takes the orders that the rules have given. A trial carries none of them out. */
  orders(): Order[] {
    return this.step<object[]>('orders').map(orderOf);
  }
}
