// Who this tab is. The demo's backend takes its word, and signs a ticket for it.

export interface Identity {
  readonly player: bigint;
  name: string;
  /** The room of a match whose result the player has yet to see. */
  room: string | undefined;
  /** The player's latest private room, and the code by which friends join it. */
  invitation: { room: string; code: string } | undefined;
}

type Stored = Omit<Identity, 'player'> & { player: string };

const MOODS = ['Brave', 'Calm', 'Clever', 'Jolly', 'Keen', 'Lucky', 'Merry', 'Nimble', 'Sunny', 'Swift', 'Witty'];
const BEASTS = ['Badger', 'Finch', 'Fox', 'Hare', 'Heron', 'Lynx', 'Marten', 'Newt', 'Otter', 'Owl', 'Stoat', 'Wren'];
const KEY = 'tickshard-player';

/** It outlasts a reload. It is stored only while the page is gone, so that a duplicated tab is a new player. */
export function identify(): Identity {
  const { player, name, room, invitation }: Partial<Stored> = JSON.parse(sessionStorage.getItem(KEY) ?? '{}');
  const identity = {
    player: BigInt(player ?? 1 + Math.floor(Math.random() * 2 ** 48)),
    name: name ?? `${anyOf(MOODS)} ${anyOf(BEASTS)}`,
    room,
    invitation,
  };
  sessionStorage.removeItem(KEY);
  addEventListener('pagehide', () =>
    sessionStorage.setItem(KEY, JSON.stringify({ ...identity, player: `${identity.player}` })),
  );
  return identity;
}

/** Every tab works out the same colour for a player. */
export function colourOf(id: bigint | number, lightness = 58): string {
  return `hsl(${(BigInt(id) * 137n) % 360n} 70% ${lightness}%)`;
}

function anyOf(words: string[]): string | undefined {
  return words[Math.floor(Math.random() * words.length)];
}
