// One frame of a match's entities. The own fighter is drawn where it is predicted, and all else a little in the past.
import type { Entity } from '@tickshard/client';
import { direction, distance, minus, ORIGIN, type Point, plus, toward } from '../geometry';
import type { Press } from '../input';
import { glow, label, line, oval, type Pen, placed, polygon, ring, slab } from '../paint';
import type { Stage } from '../stage';
import type { Fighters } from './fighters';
import { STICK_PX } from './hands';
import type { ArenaMap } from './map';
import { aimOf, FULL, field, isFighting, KIND, placeOf, RADIUS, sideOf } from './rules';

interface Picture {
  entities: Entity[];
  /** As the server last gave it. */
  own: Entity;
  at: Point;
  aim: number;
  map: ArenaMap;
  fighters: Fighters;
}

/** The server's place for the own fighter is marked when the prediction is further ahead of it than this. */
const GHOST_DISTANCE = 0.7;

export function drawArena(stage: Stage, { entities, own, at, aim, map, fighters }: Picture, nowMs: number): void {
  const { pen } = stage;
  const ofKind = (kind: number) => entities.filter((entity) => entity.kind === kind);
  for (const supplies of ofKind(KIND.supplies)) drawSupplies(pen, placeOf(supplies), nowMs);
  for (const flag of ofKind(KIND.flag)) {
    drawFlag(pen, field(flag, 'carrier') === own.id ? at : placeOf(flag), sideOf(flag.side).colour, nowMs);
  }
  if (isFighting(own)) {
    pen.setLineDash([0.15, 0.35]);
    line(pen, '#ffffff44', 0.06, at, map.trace(at, aim, own.side, entities).end);
    pen.setLineDash([]);
    if (distance(at, placeOf(own)) > GHOST_DISTANCE) {
      ring(pen, '#ffffff77', placeOf(own), RADIUS, 0.07);
      stage.pinned(plus(placeOf(own), { x: 0, y: RADIUS }), () => label(pen, '#c4cbd8', 'server', 12, 10));
    }
  }

  for (const fighter of [...ofKind(KIND.fighter).filter(({ id }) => id !== own.id), own]) {
    const isOwn = fighter === own;
    const place = isOwn ? at : placeOf(fighter);
    pen.globalAlpha = isFighting(fighter) ? 1 : 0.22;
    if (isOwn) ring(pen, '#ffd166', place, RADIUS + 0.22, 0.09);
    drawFighter(pen, place, isOwn ? aim : aimOf(fighter), sideOf(fighter.side).colour);
    stage.pinned(plus(place, { x: 0, y: -RADIUS - 0.35 }), () => {
      label(pen, isOwn ? '#ffd166' : '#e6ebf5', fighters.get(fighter.id).name, -10, 11);
      // An enemy's health is private to its side, and is never sent.
      if (fighter.side !== own.side) return;
      slab(pen, '#0a0e18', -17, -6, 34, 5, 2);
      slab(pen, '#7ee2a8', -16, -5, (32 * field(fighter, 'health')) / FULL.health, 3, 1);
    });
  }
  pen.globalAlpha = 1;

  for (const rocket of ofKind(KIND.rocket)) {
    const place = placeOf(rocket);
    glow(pen, '#ffa94d', place, 1.1);
    oval(pen, sideOf(rocket.side).colour, place.x, place.y, 0.3);
    oval(pen, 'white', place.x, place.y, 0.17);
  }
}

export function drawSticks(stage: Stage, presses: Press[]): void {
  for (const { start, at } of presses.filter(({ touch }) => touch)) {
    const { x, y } = toward(ORIGIN, minus(at, start), STICK_PX);
    stage.pinned(stage.toWorld(start), () => {
      ring(stage.pen, '#ffffff55', ORIGIN, STICK_PX, 2);
      oval(stage.pen, '#ffffff55', x, y, STICK_PX / 2);
    });
  }
}

function drawFighter(pen: Pen, at: Point, aim: number, colour: string): void {
  oval(pen, '#0a0e1866', at.x + 0.12, at.y + 0.16, RADIUS + 0.05);
  line(pen, '#dfe5f2', 0.24, at, plus(at, direction(aim), RADIUS + 0.5));
  placed(pen, at, () => {
    pen.rotate(aim);
    oval(pen, colour, 0, 0, RADIUS);
    oval(pen, '#ffffff55', -0.05, 0, RADIUS * 0.62);
    slab(pen, '#16203a', 0.12, -0.27, 0.24, 0.54, 0.12);
  });
}

function drawFlag(pen: Pen, at: Point, colour: string, nowMs: number): void {
  const wave = Math.sin(nowMs / 170) * 0.14;
  placed(pen, at, () => {
    polygon(pen, colour, [0, -2.3], [0.8, -2.2 + wave], [1.7, -1.75 - wave], [0.8, -1.3 + wave], [0, -1.2]);
    line(pen, '#f3f5fa', 0.12, ORIGIN, { x: 0, y: -2.35 });
  });
}

function drawSupplies(pen: Pen, at: Point, nowMs: number): void {
  glow(pen, '#3fbf7f', at, 1.4 + Math.sin(nowMs / 300) * 0.15);
  placed(pen, at, () => {
    slab(pen, '#f3f5fa', -0.55, -0.55, 1.1, 1.1, 0.2);
    slab(pen, '#2fa56b', -0.38, -0.12, 0.76, 0.24);
    slab(pen, '#2fa56b', -0.12, -0.38, 0.24, 0.76);
  });
}
