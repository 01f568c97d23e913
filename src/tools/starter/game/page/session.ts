// The page's connections, and what the server has said over them.
import { ArenaClient, type Goal, SceneClient, type Vector } from '@tickshard/client';
import { type Outcome, type Purse, Say } from '../shared/protocol.ts';
import { Input } from './input.ts';

const NAMES = ['Ada', 'Bram', 'Cleo', 'Dara', 'Edda', 'Finn', 'Gwen', 'Hugo', 'Iris', 'Juno', 'Kit', 'Lio'];

/** The named fields that the dungeon's rules declare. */
export interface Fields {
  name: string;
  health: number;
  items: readonly string[];
  struckAt: number;
  slimes: number;
  code: string;
}

function json<T>(bytes: Uint8Array): T {
  return JSON.parse(new TextDecoder().decode(bytes));
}

export class Session {
  readonly input = new Input();
  town: SceneClient;
  dungeon: ArenaClient<Fields> | undefined;
  /** The player in the town, once the server has placed it. */
  me: { position: Vector; facing: number } | undefined;
  name = sessionStorage.name ?? NAMES[Math.floor(Math.random() * NAMES.length)];
  purse: Purse = { gold: 0, items: [] };
  notice = { text: '', until: 0 };

  constructor(readonly server: string) {
    sessionStorage.name = this.name;
    this.town = this.#connect();
  }

  say(kind: Say, data: unknown = null): void {
    this.town.send(kind, new TextEncoder().encode(JSON.stringify(data)));
  }

  /** Asks the server for a seat in a dungeon, which then comes as `seated`. */
  async search(goal: Goal): Promise<void> {
    const { refused } = await this.town.lobby.search(goal);
    if (refused) this.#show(`The gate stays shut: ${refused.detail}.`);
  }

  #show(text: string): void {
    this.notice = { text, until: performance.now() + 3000 };
  }

  /** Each tab is a player of its own. A real game logs in with a ticket from its backend. */
  #connect(): SceneClient {
    const resume = sessionStorage.getItem('resume');
    const player = BigInt(1 + Math.floor(Math.random() * 2 ** 40));
    const login = resume ? { resume } : { development: { zone: 1, player } };
    const town = SceneClient.connect(this.server, { login, profile: { name: this.name } });
    for (const type of ['placed', 'jumped', 'corrected'] as const) {
      town.on(type, ({ position, facing }) => {
        this.me = { position, facing };
        sessionStorage.setItem('resume', town.resumeToken ?? '');
      });
    }
    town.on('placed', () => town.wantWalls());
    town.on('arrived', () => this.say(Say.Hello));
    town.on('message', ({ sender, kind, data }) => {
      // Only the rules' messages have no sender.
      if (sender === undefined && kind === Say.Purse) this.purse = json(data);
    });
    town.on('refused', ({ detail }) => this.#show(detail));
    town.on('entryChanged', ({ entry }) => entry.why && this.#show(`The gate stays shut: ${entry.why.detail}.`));
    town.on('seated', ({ token }) => {
      this.dungeon ??= this.#join(token);
    });
    town.on('closed', () => {
      this.me = undefined;
      sessionStorage.removeItem('resume');
      setTimeout(() => {
        this.town = this.#connect();
      }, 500);
    });
    return town;
  }

  #join(token: string): ArenaClient<Fields> {
    const dungeon = ArenaClient.join<Fields>(token);
    dungeon.on('joined', () => {
      dungeon.wantWalls();
      dungeon.ready();
    });
    dungeon.on('finished', ({ result }) => {
      const { won, seconds } = json<Outcome>(result);
      this.#show(won ? `You cleared the dungeon in ${seconds} seconds!` : 'The dungeon has closed.');
    });
    dungeon.on('ended', () => {
      this.dungeon = undefined;
    });
    return dungeon;
  }
}
