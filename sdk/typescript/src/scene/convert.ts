// A game's values as the wire has them, and back.

import type * as wire from '../generated/tickshard/v1/stream.js';
import { profileEncode } from '../generated/tickshard/v1/stream.js';
import { atMost, PATH_POINTS, PROFILE_BYTES } from '../limits.js';
import { reasonOf } from '../wire/names.js';
import type { SceneEvents } from './events.js';
import type { Attribute, Audience, Character, Destination, Motion, Profile, SceneOptions } from './types.js';

export function credentialOf(login: SceneOptions['login']): wire.Login['credential'] {
  if ('ticket' in login) return { $case: 'ticket', value: login.ticket };
  if ('development' in login) return { $case: 'development', value: login.development };
  return { $case: 'resume', value: { token: login.resume, lastMessage: 0n, visit: 0, attempt: 0 } };
}

export function destinationOf(to: Destination): wire.Transfer['destination'] {
  if (to === 'back') return { $case: 'back', value: true };
  if ('portal' in to) return { $case: 'portal', value: to.portal };
  return { $case: 'scene', value: { scene: to.scene ?? 0, line: to.line ?? 0, guild: to.guild } };
}

export function audienceOf(to: Audience): wire.Post['audience'] {
  if (to === 'view') return undefined;
  if (to === 'scene') return { $case: 'scene', value: true };
  if (typeof to === 'bigint') return { $case: 'player', value: to };
  if (to.npc === true) return { $case: 'npc', value: to.id };
  if (to.npc === false) return { $case: 'player', value: to.id };
  throw new TypeError(
    "send to 'view', 'scene', a character, or a player's id as a bigint; for an NPC, pass the character",
  );
}

export function reportOf(motion: Motion, corrections: number): wire.Report {
  const { position, facing, stopped = false, path = [], speed = 0 } = motion;
  atMost('the number of points in a path', path.length, PATH_POINTS);
  return { position, facing, stopped, path, speed, corrections };
}

export function writeProfile({ name, attributes = {} }: Profile): wire.Profile {
  const entries = Object.entries(attributes).map(([key, value]) => [key, { value: attributeOf(value) }] as const);
  const profile = { name, attributes: new Map(entries), dropped: false, inBattle: false };
  atMost("a profile's size in bytes", profileEncode(profile).finish().length, PROFILE_BYTES);
  return profile;
}

function attributeOf(value: Attribute): wire.Attribute['value'] {
  if (typeof value === 'bigint') return { $case: 'integer', value };
  if (typeof value === 'number') return { $case: 'number', value };
  return typeof value === 'string' ? { $case: 'text', value } : { $case: 'flag', value };
}

export function readProfile(profile: wire.Profile | undefined): Character['profile'] {
  const { name = '', attributes = [], dropped = false, inBattle = false } = profile ?? {};
  const known = [...attributes].flatMap(([key, { value }]) => (value ? [[key, value.value] as const] : []));
  return { name, attributes: Object.fromEntries(known), dropped, inBattle };
}

export function readVector(vector: wire.Vector | undefined): wire.Vector {
  return vector ?? { x: 0, y: 0, z: 0 };
}

export function readPlaced(placed: wire.Placed): SceneEvents['placed'] {
  const { zone, player, scene, line, instance, map, facing, interest, droppedFor } = placed;
  return {
    ...{ zone, player, scene, line, instance, map, facing },
    position: readVector(placed.position),
    interest: !interest
      ? { type: 'whole' }
      : interest.$case === 'grid'
        ? { type: 'grid', ...interest.value }
        : { type: 'radius', ...interest.value },
    resumed: droppedFor === undefined ? undefined : reasonOf(droppedFor),
  };
}
