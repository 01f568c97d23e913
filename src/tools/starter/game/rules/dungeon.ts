// The dungeon: fell every slime, and the vault opens. Whoever reaches its chest wins for the whole party.
// Until the vault opens, others can drop in.
import { type Arena, type Command, defineArena, defineKind, type EntityOf, field } from 'tickshard';
import { distance, facingOf, speedWith, step } from '../shared/movement.ts';
import { type Outcome, type Papers, readIntent, Thing } from '../shared/protocol.ts';

const HEALTH = 5;
const STRIKE_REACH = 1.7;
const STRIKE_SECONDS = 0.35;
const SLIME_SPEED = 2.2;

// Clients are sent these fields. Setting one is all that it takes.
export const Hero = defineKind(Thing.Hero, {
  name: field.text(),
  health: field.int(),
  items: field.list(field.text()),
  struckAt: field.float(),
});
export const Slime = defineKind(Thing.Slime, { health: field.int() });
const Chest = defineKind(Thing.Chest);
const fields = { slimes: field.int(), code: field.text() };

type Dungeon = Arena<typeof fields>;
type Hero = EntityOf<typeof Hero>;

export default defineArena({
  kinds: [Hero, Slime, Chest],
  fields,

  start(arena) {
    for (const lair of arena.map.objects('slime')) arena.spawn(Slime, lair.position).health = 2;
    for (const place of arena.map.objects('chest')) arena.spawn(Chest, place.position);
    arena.fields.slimes = arena.entities(Slime).length;
    arena.fields.code = arena.data?.code ?? '';
    arena.map.shutDoor('vault');
    arena.every(0.8, hunt);

    return { heroes: arena.seats.map((seat) => spawnHero(arena, seat)) };
  },

  // Everyone is welcome. To turn a newcomer away, return `refuse('why')`.
  admit: () => undefined,

  joined(arena, { heroes }, seat) {
    if (heroes[seat]?.exists) heroes[seat].despawn();
    heroes[seat] = spawnHero(arena, seat);
  },

  presence(_arena, { heroes }, seat, presence) {
    if (presence === 'left' && heroes[seat].exists) heroes[seat].despawn();
  },

  command(arena, { heroes }, command: Command) {
    const [hero, intent] = [heroes[command.seat], readIntent(command.data)];
    if (!hero.exists) return;
    hero.moveTo(step(hero.position, intent, speedWith(hero.items), arena.step));
    hero.facing = facingOf(intent, hero.facing);
    if (intent.strikes && arena.time - hero.struckAt >= STRIKE_SECONDS) strike(arena, hero);
    if (arena.fields.slimes === 0 && arena.near(hero.position, 1, Chest).length > 0) finish(arena, true);
  },

  ending(arena) {
    finish(arena, false);
  },
});

function entrance(arena: Dungeon) {
  return arena.map.randomPlaceNear(arena.map.object('entrance')?.position ?? { x: 0, z: 0 }, 1);
}

function spawnHero(arena: Dungeon, seat: number): Hero {
  const papers: Partial<Papers> = arena.player(seat).data?.attrs ?? {};
  const hero = arena.spawn(Hero, entrance(arena), { owner: seat });
  const items = papers.items ? papers.items.split(' ') : [];
  Object.assign(hero, { name: papers.hero || 'Hero', items, health: HEALTH, struckAt: -1 });
  arena.control(seat, hero);
  return hero;
}

function strike(arena: Dungeon, hero: Hero): void {
  hero.struckAt = arena.time;
  for (const slime of arena.near(hero.position, STRIKE_REACH, Slime)) {
    if (!arena.map.isClear(hero.position, slime.position)) continue;
    slime.health -= hero.items.includes('sword') ? 2 : 1;
    if (slime.health > 0) continue;
    slime.despawn();
    if (--arena.fields.slimes > 0) continue;
    arena.map.openDoor('vault');
    arena.setLocked(true);
  }
}

/** Each slime bites a hero that it has reached, or else goes for one that it sees. */
function hunt(arena: Dungeon): void {
  for (const slime of arena.entities(Slime)) {
    const prey = arena.near(slime.position, 6, Hero).find((hero) => arena.map.isClear(slime.position, hero.position));
    if (!prey) continue;
    if (distance(slime.position, prey.position) > 1) {
      slime.chase(prey, SLIME_SPEED, 0.7);
    } else if (--prey.health <= 0) {
      prey.health = HEALTH;
      prey.teleport(entrance(arena));
    }
  }
}

function finish(arena: Dungeon, won: boolean): void {
  arena.finish({ won, seconds: Math.round(arena.time) } satisfies Outcome);
}
