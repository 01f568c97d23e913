// What the page says in a scene: where the player is, who is near, where it can go, and what to try.
import type { Refusal, SceneClient } from '@tickshard/client';
import type { Progress } from '../backend';
import { distance, ORIGIN, type Point } from '../geometry';
import { find, hasTouch, hint, make, write } from '../ui/page';
import { nameIn } from './talk';
import { CITY, isOnGate, PEAK_LEVEL, PORTALS, SCENES, upright } from './world';

export function showPlace(scene: SceneClient, id: number): void {
  write(find('place'), SCENES.find((it) => it.id === id)?.title ?? `Scene ${id}`);
  const scenes = SCENES.filter((it) => it.kind === 'main' && it.id !== id);
  const points = PORTALS.filter((it) => it.kind === 'minimap' && it.scene === id);
  const button = (title: string, onclick: () => void) => Object.assign(make('button', '', title), { onclick });
  find('travel').replaceChildren(
    ...scenes.map((it) => button(it.title, () => scene.transfer({ scene: it.id }))),
    ...points.map((it) => button(it.title, () => scene.transfer({ portal: it.id }))),
  );
}

export function showSurroundings(scene: SceneClient, at: Point): void {
  const { x, z } = upright(at);
  write(find('position'), `${Math.round(x)}, ${Math.round(z)}`);
  const people = [...scene.view].filter((who) => !(who.npc && who.profile.attributes.gate));
  const npcs = people.filter((who) => who.npc).length;
  const count = (number: number, noun: string) => `${number} ${noun}${number === 1 ? '' : 's'}`;
  write(find('company'), `Near: ${count(people.length - npcs, 'player')}, ${count(npcs, 'NPC')}`);
  write(find('nearby'), people.map(nameIn).join(', '));
}

export function showProgress({ level, inGuild }: Progress): void {
  write(find('progress'), `Level ${level}, ${inGuild ? 'in the guild' : 'no guild'}`);
}

export function showHint(scene: number, at: Point, done: { walk: boolean; progress: Progress }): void {
  if (!done.walk) hint(hasTouch ? 'Tap the ground to walk.' : 'Walk with WASD or the arrows, or click the ground.');
  else if (scene !== CITY) hint('The arena is in the city. Take a portal, or travel by the buttons at the top.');
  else if (isOnGate(at)) hint('Stand still, and the gate will open for all who are on it.');
  else if (distance(at, ORIGIN) > 200) hint('It is a long walk back. The Square button at the top is quicker.');
  else if (!done.progress.inGuild) hint('Find a match, or stand on the arena gate. Open another tab for company.');
  else if (done.progress.level < PEAK_LEVEL) hint('The guild door lets you in now. One more match opens the peak.');
  else hint('The peak is open to you. Try it, or another match with more lag.');
}

/** A `detail` names the player by its id. */
export function inWords({ reason, detail }: Refusal): string {
  const words = detail
    .replace(/^player \d+ needs (.+) of at least (.+)/, 'you need $1 $2 or more')
    .replace(/^this player is/, 'you are');
  const isToBeEarned = reason === 'condition' || detail.includes('guild');
  const advice = isToBeEarned ? ' Finish matches in the arena to earn that.' : '';
  return `Not possible: ${words || reason.replaceAll('_', ' ')}.${advice}`;
}
