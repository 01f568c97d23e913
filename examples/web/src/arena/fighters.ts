// Who each fighter is. The rules' events name a fighter by its entity, which need not be in view.
import type { Entity, Newcomer, Seat } from '@tickshard/client';
import { KIND } from './rules';

export interface Fighter {
  name: string;
  side: number;
}

/** Bots fill each side up to the larger one's size, and at least to this. */
const LEAST_SIDE = 3;
const BOTS = ['Ash', 'Bolt', 'Cog', 'Dash', 'Echo', 'Flint'];

export class Fighters {
  readonly #nameOf: (player: bigint) => string;
  /** By seat, its player and the entity that it plays. A newcomer's is not known until that is seen. */
  readonly #seats: { name: string; entity: number }[];
  /** By entity. */
  readonly #sides = new Map<number, number>();

  /**
   * The rules number the first fighters from 1: the seats, and then the bots that fill each side up. A newcomer gets a
   * later number, so what `watch` sees overrules this.
   */
  constructor(seats: Seat[], nameOf: (player: bigint) => string) {
    this.#nameOf = nameOf;
    this.#seats = seats.map(({ player }, seat) => ({ name: nameOf(player), entity: seat + 1 }));
    const sides = seats.map(({ side }) => side % 2);
    const odd = sides.filter(Boolean).length;
    const sideSize = Math.max(LEAST_SIDE, odd, sides.length - odd);
    for (const side of [0, 1]) while (sides.filter((other) => other === side).length < sideSize) sides.push(side);
    for (const [index, side] of sides.entries()) this.#sides.set(index + 1, side);
  }

  get(id: number): Fighter {
    const side = this.#sides.get(id);
    if (side === undefined) return { name: 'Someone', side: 0 };
    const player = this.#seats.find(({ entity }) => entity === id);
    return { name: player?.name ?? `${BOTS[(id - 1) % BOTS.length]} (bot)`, side };
  }

  /** Returns the newcomer's name. */
  seat({ seat, player, takesOver }: Newcomer & { takesOver: boolean }): string {
    const name = this.#nameOf(player);
    this.#seats[seat] = { name, entity: (takesOver && this.#seats[seat]?.entity) || 0 };
    return name;
  }

  /** A bot can play a fighter that a seat's last player left behind. The seat's own is then the newer. */
  watch(entities: Entity[]): void {
    for (const { id, kind, owner, side = 0 } of entities) {
      if (kind !== KIND.fighter) continue;
      this.#sides.set(id, side);
      for (const [seat, player] of this.#seats.entries()) {
        if (seat === owner) player.entity = Math.max(player.entity, id);
        else if (player.entity === id) player.entity = 0;
      }
    }
  }
}
