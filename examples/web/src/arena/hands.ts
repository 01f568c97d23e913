// What the player wants of its fighter: by keys and mouse, or by a thumb on each half of the screen.
import { angleTo, distance, minus, ORIGIN, type Point, plus, toward } from '../geometry';
import type { Input } from '../input';
import type { Stage } from '../stage';

/** A thumb that has slid this far is at full tilt. */
export const STICK_PX = 40;

export interface Wish {
  steer: Point;
  /** In radians. With none the fighter keeps its aim. */
  aim: number | undefined;
  rifle: boolean;
  rocket: boolean;
}

export function readWish(input: Input, stage: Stage, fighter: Point): Wish {
  const wish: Wish = {
    steer: input.way,
    aim: input.mouse && angleTo(fighter, stage.toWorld(input.mouse)),
    rifle: false,
    rocket: input.struck('Space') || input.struck('RightButton'),
  };
  for (const { touch, button, start, at } of input.presses) {
    if (!touch) {
      wish.rifle ||= button === 0;
    } else if (start.x < stage.width / 2) {
      wish.steer = toward(ORIGIN, plus(ORIGIN, minus(at, start), 1 / STICK_PX), 1);
    } else if (distance(start, at) > STICK_PX / 4) {
      wish.aim = angleTo(start, at);
      wish.rifle = true;
    }
  }
  return wish;
}
