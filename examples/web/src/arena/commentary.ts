// Turns the rules' events, and changes from one frame to the next, into effects and words.
import type { ArenaClient, Entity } from '@tickshard/client';
import { distance, type Point } from '../geometry';
import { find, make, toast } from '../ui/page';
import type { Effects } from './effects';
import type { Fighters } from './fighters';
import type { ArenaMap } from './map';
import { aimOf, EVENT, field, KIND, placeOf, readWords, sideOf, VIEW } from './rules';

const FEED_LINES = 5;

export class Commentary {
  readonly #client: ArenaClient;
  readonly #effects: Effects;
  readonly #fighters: Fighters;
  #before = new Map<number, Entity>();

  constructor(client: ArenaClient, effects: Effects, fighters: Fighters) {
    this.#client = client;
    this.#effects = effects;
    this.#fighters = fighters;
    client.on('seated', (newcomer) => {
      this.#feed(make('bdi', `side${newcomer.side % 2}`, fighters.seat(newcomer)), ' joined');
    });
    client.on('game', ({ kind, data }) => {
      const [first = 0, second = 0] = readWords(data);
      // An event can name an entity that is not in view.
      const victim = client.latest(second);
      const at = victim && placeOf(this.#before.get(second) ?? victim);
      if (kind === EVENT.shot && at) {
        effects.sparks(at, '#ffffff', 1.3);
        effects.words(at, 'hit', '#ffd166');
      } else if (kind === EVENT.kill) {
        if (at) effects.blast(at, sideOf(victim.side).colour, 2.6);
        this.#feed(this.#name(first), ' downed ', this.#name(second));
      } else if (kind === EVENT.capture) {
        toast(`${sideOf(first).name} scores!`);
      }
    });
  }

  /** `viewer` is where the own fighter is drawn. */
  watch(entities: Entity[], viewer: Point, map: ArenaMap): void {
    const now = new Map(entities.map((entity) => [entity.id, entity]));
    for (const [id, before] of this.#before) {
      const after = now.get(id);
      const isOwn = id === this.#client.own?.id;
      const at = isOwn ? viewer : placeOf(after ?? before);
      if (after) this.#compare(before, after, at, isOwn);
      // A rocket that goes at the rim of the view has only flown out of it.
      else if (before.kind === KIND.rocket && distance(at, viewer) < VIEW - 3) this.#effects.blast(at, '#ffa94d', 1.8);

      if (after && !isOwn && field(after, 'shots') > field(before, 'shots')) {
        this.#effects.flash(at, aimOf(after));
        this.#effects.tracer(at, map.trace(at, aimOf(after), after.side, entities).end, sideOf(after.side).colour);
      }
    }
    this.#before = now;
  }

  #compare(before: Entity, after: Entity, at: Point, isOwn: boolean): void {
    const change = (name: Parameters<typeof field>[1]) => field(after, name) - field(before, name);
    if (change('health') < 0) {
      this.#effects.sparks(at, '#ff6464', 1.2);
      if (isOwn) find('wound').animate({ opacity: [1, 0] }, 350);
    }
    if (change('alive') > 0) this.#effects.blast(at, sideOf(after.side).colour, 1.5);
    else if (change('health') > 0) this.#effects.words(at, `+${change('health')}`, '#7ee2a8');

    const carrier = field(after, 'carrier');
    const flag = `the ${sideOf(after.side).name.toLowerCase()} flag`;
    if (carrier && change('carrier')) this.#feed(this.#name(carrier), ` took ${flag}`);
    if (change('taken') < 0) this.#feed(`Back at its base: ${flag}`);
    if (change('score') > 0) this.#effects.blast(at, sideOf(after.side).colour, 7);
  }

  #name(id: number): HTMLElement {
    const { name, side } = this.#fighters.get(id);
    return make('bdi', `side${side}`, name);
  }

  #feed(...parts: (Node | string)[]): void {
    const feed = find('feed');
    feed.append(make('p', '', ...parts));
    if (feed.childElementCount > FEED_LINES) feed.firstElementChild?.remove();
  }
}
