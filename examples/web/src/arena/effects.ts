// Tracers, sparks and rings: what is drawn for a moment and has no part in the game.
import { direction, type Point, plus, TURN, toward } from '../geometry';
import { glow, label, line, noise, oval, type Pen, ring } from '../paint';
import type { Stage } from '../stage';

/** A hidden tab hears events but draws no frames. Beyond this many, the oldest go. */
const MOST = 200;

export class Effects {
  /** `age` goes from 0 to 1. */
  #running: { bornMs: number; lifeMs: number; draw: (pen: Pen, age: number, stage: Stage) => void }[] = [];

  tracer(from: Point, to: Point, colour: string): void {
    this.#add(220, (pen, age) => line(pen, colour, 0.13, toward(from, to, 1 + age * 5), to));
    this.sparks(to, colour, 0.6);
  }

  flash(shooter: Point, aim: number): void {
    this.#add(90, (pen) => glow(pen, '#ffe9a8', plus(shooter, direction(aim), 1.2), 1));
  }

  sparks(at: Point, colour: string, radius: number): void {
    this.#add(250 + radius * 150, (pen, age) => {
      for (let spark = 0; spark < 10; spark++) {
        const { x, y } = plus(at, direction(noise(spark, at.x) * TURN), radius * age * (0.5 + noise(spark, at.y)));
        oval(pen, colour, x, y, 0.05 + radius * 0.05);
      }
    });
  }

  blast(at: Point, colour: string, radius: number): void {
    this.#add(500, (pen, age) => {
      glow(pen, colour, at, radius);
      ring(pen, colour, at, radius * Math.sqrt(age), 0.2);
    });
    this.sparks(at, colour, radius);
  }

  words(at: Point, text: string, colour: string): void {
    this.#add(800, (pen, age, stage) =>
      stage.pinned({ x: at.x, y: at.y - 2 - age }, () => label(pen, colour, text, 0, 16)),
    );
  }

  draw(stage: Stage, nowMs: number): void {
    const { pen } = stage;
    this.#running = this.#running.filter(({ bornMs, lifeMs }) => nowMs - bornMs < lifeMs);
    for (const { bornMs, lifeMs, draw } of this.#running) {
      const age = Math.max(nowMs - bornMs, 0) / lifeMs;
      pen.globalAlpha = 1 - age * age;
      draw(pen, age, stage);
    }
    pen.globalAlpha = 1;
  }

  #add(lifeMs: number, draw: (pen: Pen, age: number, stage: Stage) => void): void {
    if (this.#running.push({ bornMs: performance.now(), lifeMs, draw }) > MOST) this.#running.shift();
  }
}
