// The own player in a scene. The client moves it, so it answers at once whatever the lag, and tells the server.
import type { SceneClient } from '@tickshard/client';
import { distance, grown, nearestIn, ORIGIN, type Point, plus, toward } from '../geometry';
import type { Figure } from './figure';
import { route } from './route';
import type { Scenery } from './scenery/scenery';
import { flat, headingTo, upright } from './world';

/** Under the top speed of every scene that has one. */
const SPEED = 11.5;

export class Walker implements Figure {
  at: Point = ORIGIN;
  /** In degrees from north, clockwise. */
  facing = 0;
  moving = false;
  path: Point[] = [];
  readonly #scene: SceneClient;

  constructor(scene: SceneClient) {
    this.#scene = scene;
  }

  /** The server has the last word on where the player is. */
  put(at: Point, facing: number): void {
    this.facing = facing;
    this.at = at;
    this.path = [];
    this.moving = false;
  }

  /** Gets there at once, which only a scene with no top speed allows. */
  leapTo(at: Point): void {
    this.put(at, this.facing);
    this.#scene.report({ position: upright(at), facing: this.facing, stopped: true });
  }

  walkTo(goal: Point, { bounds }: Scenery): void {
    const [to, { walls }] = [nearestIn(grown(bounds, -1), goal), this.#scene];
    this.path = walls ? route(this.at, to, walls) : [to];
  }

  halt(): void {
    this.path = [];
    this.#moveTo(this.at);
  }

  /** The keys' `way` overrides a path. */
  step(way: Point, elapsedS: number, { bounds }: Scenery): void {
    if (way.x || way.y) this.path = [];
    const [next] = this.path;
    const to = next ? toward(this.at, next, SPEED * elapsedS) : plus(this.at, way, SPEED * elapsedS);
    const slid = this.#scene.walls?.slide(upright(this.at), upright(to));
    const isMoving = distance(to, this.at) > 0;
    const reached = isMoving ? nearestIn(bounds, slid ? flat(slid) : to) : this.at;
    if (next && distance(reached, next) < 0.01) this.path.shift();
    else if (distance(reached, this.at) < (SPEED * elapsedS) / 10) this.path = [];
    this.#moveTo(reached);
  }

  #moveTo(to: Point): void {
    const moving = distance(this.at, to) > 0;
    if (!moving && !this.moving) return;
    if (moving) this.facing = headingTo(this.at, to);
    this.at = to;
    this.moving = moving;
    this.#scene.report({ position: upright(to), facing: this.facing, stopped: !moving });
  }
}
