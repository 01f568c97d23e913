// What the page says in a match: the score, the own fighter's state, the next goal, and the result.
import type { Entity } from '@tickshard/client';
import type { Captures, Outcome } from '../backend';
import { ask, find, hasTouch, hint, write } from '../ui/page';
import type { Sign } from '../ui/signs';
import type { ArenaMap } from './map';
import { CAPTURES, field, isFighting, KIND, LENGTH_MS, placeOf, SIDES, sideOf } from './rules';

/** The hint names the controls for this long. */
const LESSON_MS = 10_000;
const CONTROLS = hasTouch
  ? 'Slide your left thumb to move, and your right to aim and fire.'
  : 'WASD to move, click to fire, Space or right click for a rocket.';

export function showStanding(own: Entity, entities: Entity[], timeMs: number): void {
  const flags = [0, 1].map((side) => entities.find((it) => it.kind === KIND.flag && it.side === side));
  write(find('score'), flags.map((flag) => (flag ? field(flag, 'score') : 0)).join(' : '));
  write(find('clock'), new Date(Math.max(LENGTH_MS - timeMs, 0)).toISOString().slice(15, 19));
  find<HTMLMeterElement>('health').value = field(own, 'health');
  write(find('server-position'), `${Math.round(own.position.x)}, ${Math.round(own.position.z)}`);
  write(find('rockets'), `Rockets: ${field(own, 'rockets')}`);

  const [ours, theirs] = own.side ? flags.toReversed() : flags;
  const enemy = sideOf(theirs?.side).name.toLowerCase();
  if (!isFighting(own)) hint('You are down, and will be back in a moment.');
  else if (theirs && field(theirs, 'carrier') === own.id) hint('You have their flag. Run to your base!');
  else if (timeMs < LESSON_MS) hint(CONTROLS);
  else if (ours && field(ours, 'carrier')) hint('They have your flag. Stop the carrier!');
  else if (ours && field(ours, 'taken')) hint('Your flag is on the ground. Touch it to send it home.');
  else if (theirs && field(theirs, 'carrier')) hint('Your side has their flag. Cover the carrier!');
  else hint(`Bring the ${enemy} flag to your base. ${CAPTURES} captures win, and crates heal.`);
}

export function signsFor(own: Entity, entities: Entity[], map: ArenaMap): Sign[] {
  return entities
    .filter((entity) => entity.kind === KIND.flag && (entity.side !== own.side || field(entity, 'taken')))
    .map((flag) =>
      field(flag, 'carrier') === own.id
        ? { text: 'Your base', at: map.base(own.side) ?? placeOf(own), colour: sideOf(own.side).colour, lift: 3.2 }
        : { text: `${sideOf(flag.side).name} flag`, at: placeOf(flag), colour: sideOf(flag.side).colour, lift: 3.2 },
    );
}

/** The fighters and flags are drawn a little in the past, so the last capture may never show in them. */
export function showScore(captures: Captures): void {
  write(find('score'), captures.join(' : '));
}

export function showResult({ captures, side, progress }: Outcome & { state: 'finished' }): Promise<void> {
  const lead = (captures[0] - captures[1]) * (side ? -1 : 1);
  const title = lead > 0 ? 'Victory!' : lead < 0 ? 'Defeat' : 'A draw';
  const score = `${SIDES[0].name} ${captures.join(' : ')} ${SIDES[1].name}`;
  const standing = `You are at level ${progress.level}${progress.inGuild ? ', and in the guild' : ''}.`;
  showScore(captures);
  return ask(title, `${score}\n${standing}`, 'Back to the city');
}
