// All that rules import from 'tickshard'.
export {
  type Act,
  type Arena,
  type ArenaRules,
  type Audience,
  type Command,
  defineArena,
  type Hit,
  type Occupant,
  type SpawnOptions,
  type Targets,
} from './arena.ts';
export { type Attribute, Npc, Player, type Profile } from './characters.ts';
export { defineKind, type Entity, type EntityOf, type Relevance, type Shape } from './entity.ts';
export { type Field, field, type Kind } from './fields.ts';
export type { Definition } from './host.ts';
export {
  defineLockstep,
  type Frame,
  type FrameEvent,
  type Input,
  type LockstepGame,
  type Seat,
  type Setup,
} from './lockstep.ts';
export type { MapObject, Terrain } from './map.ts';
export { type Answer, type BackendError, type GameEvent, type Question, type Refusal, refuse } from './place.ts';
export { defineScene, type Message, type Order, type Report, type Scene, type SceneRules } from './scene.ts';
export type { Json, Payload, Point, Presence, Quaternion, Vector } from './values.ts';
