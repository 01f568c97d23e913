// The own fighter. It sends a command for each tick, and shows their outcome before the server has answered.
import type { ArenaClient, Entity } from '@tickshard/client';
import { distance, type Point, toward } from '../geometry';
import type { Effects } from './effects';
import type { Wish } from './hands';
import type { ArenaMap } from './map';
import {
  type Controls,
  FULL,
  field,
  isFighting,
  KIND,
  placeOf,
  REACH,
  RELOAD,
  readSteer,
  SPEED,
  writeControls,
} from './rules';

/** The commands between two grabs. */
const GRAB_PAUSE = 4;
/** A correction is eased over this long, unless it is as far as a respawn. */
const EASE_S = 0.07;
const RESPAWN_DISTANCE = 6;

export class Pilot {
  /** Where it is drawn. */
  at: Point | undefined;
  aim = 0;
  readonly map: ArenaMap;
  wantsEnd = false;
  /** Of the shots that hit on this screen and have been answered, how many the server agreed with. */
  readonly hits = { seen: 0, confirmed: 0 };
  readonly #client: ArenaClient;
  readonly #effects: Effects;
  readonly #stepS: number;
  /** By command, whom its shot hit on this screen. */
  readonly #unanswered = new Map<number, number>();
  /** A click between two commands waits for the next. */
  #trigger: 'rifle' | 'rocket' | undefined;
  #reloading = 0;
  #grabPause = 0;

  constructor(client: ArenaClient, map: ArenaMap, effects: Effects, tickHz: number) {
    this.#client = client;
    this.map = map;
    this.#effects = effects;
    this.#stepS = 1 / tickHz;
  }

  /** `entities` are those on the screen. The server rewinds to the same moment to test a shot. */
  command(due: number, wish: Wish, entities: Entity[]): void {
    this.aim = wish.aim ?? this.aim;
    if (wish.rocket) this.#trigger = 'rocket';
    else if (wish.rifle && this.#reloading <= 1) this.#trigger ??= 'rifle';
    for (let sent = 0; sent < due; sent++) this.#send(wish.steer, entities);
  }

  /** Commands move it in steps. It is drawn following them at its own speed, which is smooth at any frame rate. */
  glide(elapsedS: number, predicts: boolean): void {
    const own = predicts ? this.#predicted() : this.#client.own;
    if (!own) return;
    const to = placeOf(own);
    const gap = this.at ? distance(this.at, to) : Infinity;
    this.at = this.at && gap < RESPAWN_DISTANCE ? toward(this.at, to, Math.max(SPEED, gap / EASE_S) * elapsedS) : to;
  }

  hearOfShot(command: number, victim: number): void {
    const seen = this.#unanswered.get(command);
    for (const number of this.#unanswered.keys()) if (number <= command) this.#unanswered.delete(number);
    if (seen === undefined) return;
    this.hits.seen++;
    if (seen === victim) this.hits.confirmed++;
  }

  /** The server's newest word, with the same steps as the server will make for the commands under way. */
  #predicted(): Entity | undefined {
    return this.#client.predict((own, command) => {
      if (!isFighting(own)) return;
      const { x, y } = this.map.walk(placeOf(own), readSteer(command), this.#stepS);
      own.position = { ...own.position, x, z: y };
    });
  }

  #send(steer: Point, entities: Entity[]): void {
    const own = this.#predicted();
    if (!own) return;
    const { aim } = this;
    const at = this.map.walk(placeOf(own), steer, this.#stepS);
    const action =
      (isFighting(own) ? this.#act(own, at, entities) : undefined) ?? (this.wantsEnd ? 'voteToEnd' : undefined);
    if (this.#reloading === 0 || !isFighting(own)) this.#trigger = undefined;
    const shot = action === 'rifle' ? this.map.trace(at, aim, own.side, entities) : undefined;
    const number = this.#client.sendCommand(writeControls({ steer, aim, action }), { target: shot?.victim?.id });
    if (number === undefined) return;
    if (shot || action === 'rocket') this.#effects.flash(this.at ?? at, aim);
    if (shot) this.#effects.tracer(this.at ?? at, shot.end, '#ffe9a8');
    if (shot?.victim) this.#unanswered.set(number, shot.victim.id);
  }

  #act(own: Entity, at: Point, entities: Entity[]): Controls['action'] {
    this.#reloading = Math.max(this.#reloading - 1, 0);
    this.#grabPause = Math.max(this.#grabPause - 1, 0);
    const weapon = this.#trigger;
    if (weapon && this.#reloading === 0 && (weapon === 'rifle' || field(own, 'rockets') > 0)) {
      this.#trigger = undefined;
      this.#reloading = RELOAD;
      return weapon;
    }
    const object = entities.find((it) => isWorthGrabbing(it, own) && distance(placeOf(it), at) < REACH * 0.95);
    if (!object || this.#grabPause > 0) return undefined;
    this.#grabPause = GRAB_PAUSE;
    return { grab: object.id };
  }
}

function isWorthGrabbing(object: Entity, own: Entity): boolean {
  if (object.kind === KIND.supplies) return field(own, 'health') < FULL.health || field(own, 'rockets') < FULL.rockets;
  if (object.kind !== KIND.flag || field(object, 'carrier')) return false;
  return object.side !== own.side || field(object, 'taken') === 1;
}
