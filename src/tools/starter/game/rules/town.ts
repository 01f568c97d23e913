// The town: coins to pick up, a merchant, and the gate to the dungeon.
import { defineScene, type Npc, type Player, refuse, type Scene } from 'tickshard';
import { speedWith } from '../shared/movement.ts';
import { type Purse, Say } from '../shared/protocol.ts';
import { SHOP, SHOP_REACH } from '../shared/shop.ts';

const COINS = 10;
const COIN_GOLD = 5;
/** The gate waits this long for others to step on it. */
const GATE_SECONDS = 2;

/** A reload keeps all that is in here. */
interface Town {
  merchant: Npc;
  coins: Set<Npc>;
  /** A purse is lost when its player leaves. To keep it, `emit` it to a backend. */
  purses: Map<Player, Purse>;
  gateOpensAt: number | undefined;
}

export default defineScene<Town>({
  start(scene) {
    const merchant = scene.spawnNpc(
      { name: 'Merchant', attributes: { look: 'merchant' } },
      mark(scene, 'shop').position,
    );
    const town: Town = { merchant, coins: new Set(), purses: new Map(), gateOpensAt: undefined };
    while (town.coins.size < COINS) dropCoin(scene, town);
    scene.every(0.1, collectCoins);
    scene.every(0.25, watchGate);
    return town;
  },

  entered(_scene, town, player) {
    town.purses.set(player, { gold: 10, items: [] });
    update(town, player);
  },

  exited(_scene, town, player) {
    town.purses.delete(player);
  },

  reloaded(scene, town) {
    for (const player of scene.players) update(town, player);
  },

  message(scene, town, message) {
    const player = message.sender;
    if (message.kind === Say.Buy) {
      const [offer, purse] = [SHOP.find(({ item }) => item === message.json()), purseOf(town, player)];
      if (!offer || purse.items.includes(offer.item)) return refuse('That is not for sale.');
      if (!scene.playersNear(town.merchant.position, SHOP_REACH + 1).includes(player)) return refuse('Come closer.');
      if (purse.gold < offer.price) return refuse(`That costs ${offer.price} gold. Pick up some coins.`);
      purse.gold -= offer.price;
      purse.items.push(offer.item);
    }
    update(town, player);
    return 'keep';
  },
});

function mark(scene: Scene, name: string) {
  const object = scene.map.object(name);
  if (!object) throw new Error(`the town's map has no object named ${name}`);
  return object;
}

function purseOf(town: Town, player: Player): Purse {
  return town.purses.get(player) ?? { gold: 0, items: [] };
}

/** Tells a player of its purse, and lets it walk as fast as its items allow. */
function update(town: Town, player: Player): void {
  const purse = purseOf(town, player);
  player.tell(Say.Purse, purse);
  player.setTopSpeed(speedWith(purse.items) * 1.2);
}

function dropCoin(scene: Scene, town: Town): void {
  town.coins.add(scene.spawnNpc({ attributes: { look: 'coin' } }, scene.map.randomPlace()));
}

function collectCoins(scene: Scene, town: Town): void {
  for (const coin of town.coins) {
    const [finder] = scene.playersNear(coin.position, 0.8);
    if (!finder) continue;
    purseOf(town, finder).gold += COIN_GOLD;
    update(town, finder);
    town.coins.delete(coin);
    coin.remove();
    scene.after(5, dropCoin);
  }
}

function watchGate(scene: Scene, town: Town): void {
  const gate = mark(scene, 'gate');
  const near = scene.playersNear(gate.position, 4);
  const party = near.filter((player) => gate.contains(player.position) && !player.profile.inBattle).slice(0, 8);
  if (party.length === 0) {
    town.gateOpensAt = undefined;
  } else if (town.gateOpensAt === undefined) {
    town.gateOpensAt = scene.time + GATE_SECONDS;
    for (const player of party) player.tell(Say.Notice, 'The gate is opening. Stay on it.');
  } else if (scene.time >= town.gateOpensAt) {
    town.gateOpensAt = undefined;
    const seatOf = (player: Player) => ({
      player,
      data: { name: player.profile.name, items: purseOf(town, player).items },
    });
    scene.openRoom('dungeon', party.map(seatOf));
    // They come back beside the gate, and not on it.
    for (const player of party)
      player.transfer(scene.id, { position: scene.map.randomPlaceNear(mark(scene, 'return').position, 1) });
  }
}
