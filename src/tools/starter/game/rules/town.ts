// The town: coins to pick up, and a merchant. At its gate, the page asks the server for a seat in a dungeon.
import { defineScene, type Npc, type Player, refuse, type Scene } from 'tickshard';
import { speedWith } from '../shared/movement.ts';
import { type Papers, type Purse, Say } from '../shared/protocol.ts';
import { SHOP, SHOP_REACH } from '../shared/shop.ts';

const COINS = 10;
const COIN_GOLD = 5;

/** A reload keeps all that is in here. */
interface Town {
  merchant: Npc;
  coins: Set<Npc>;
  /** A purse is lost when its player leaves. To keep it, `emit` it to a backend. */
  purses: Map<Player, Purse>;
}

export default defineScene<Town>({
  start(scene) {
    const merchant = scene.spawnNpc(
      { name: 'Merchant', attributes: { look: 'merchant' } },
      mark(scene, 'shop').position,
    );
    const town: Town = { merchant, coins: new Set(), purses: new Map() };
    while (town.coins.size < COINS) dropCoin(scene, town);
    scene.every(0.1, collectCoins);
    return town;
  },

  entered(_scene, town, player) {
    town.purses.set(player, { gold: 10, items: [] });
    sign(town, player);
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
      sign(town, player);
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

/** A page cannot change a signed attribute, so the dungeon can trust what these say that its hero has bought. */
function sign(town: Town, player: Player): void {
  const papers: Papers = { hero: player.profile.name.slice(0, 16), items: purseOf(town, player).items.join(' ') };
  for (const [key, value] of Object.entries(papers)) player.setAttribute(key, value);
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
