// The dungeon. Here the server moves everyone, and the page predicts its own hero with the same `step`.
import type { ArenaClient, Entity } from '@tickshard/client';
import { facingOf, speedWith, step } from '../shared/movement.ts';
import { readIntent, Thing, writeIntent } from '../shared/protocol.ts';
import { drawBars, drawChest, drawHero, drawSlime } from './figures.ts';
import type { Fields, Session } from './session.ts';
import { element, type Figure, loadMap, paint, setText } from './stage.ts';

const TICK_SECONDS = 1 / 30;
const map = loadMap(new URL('../maps/dungeon.tmj', import.meta.url));

export function dungeonFrame(session: Session, dungeon: ArenaClient<Fields>): void {
  const { intent } = session.input;
  for (let due = dungeon.advance(); due > 0; due--) dungeon.sendCommand(writeIntent(intent));
  const me = dungeon.predict((own, data) => {
    const steering = readIntent(data);
    const to = step(own.position, steering, speedWith(dungeon.field(own, 'items') ?? []), TICK_SECONDS);
    own.position = dungeon.walls?.slide(own.position, to) ?? to;
    own.facing = facingOf(steering, own.facing);
  });

  const slimes = dungeon.roomField('slimes');
  for (const panel of ['shop', 'gate']) element(panel).hidden = true;
  setText('place', 'The dungeon');
  setText('status', !me ? 'Going down' : slimes ? `${slimes} slimes left` : 'The vault is open');
  setText('hint', 'Strike with the space bar · Fell every slime · Reach the chest');
  if (!me) return;

  const figureOf = (entity: Entity): Figure => {
    const [health, isOwn] = [dungeon.field(entity, 'health') ?? 0, entity === me];
    if (entity.kind === Thing.Slime) return { ...entity, draw: (pen) => drawSlime(pen, entity.id, health) };
    if (entity.kind === Thing.Chest) return { ...entity, draw: drawChest };
    const sinceStrike = entity.timeMs / 1000 - (dungeon.field(entity, 'struckAt') ?? -1);
    const looks = { name: dungeon.field(entity, 'name') ?? '', facing: entity.facing, health, sinceStrike, isOwn };
    return {
      ...entity,
      draw: (pen) => drawHero(pen, { ...looks, moving: isOwn && (intent.x !== 0 || intent.z !== 0) }),
    };
  };
  const figures = [me, ...dungeon.entities().filter(({ id }) => id !== me.id)].map(figureOf);
  const door = map.marks.get('vault');
  if (door && dungeon.walls?.isShut('vault')) figures.push({ position: door, draw: drawBars });
  paint(map, me.position, figures, { darkness: 0.68 });
}
