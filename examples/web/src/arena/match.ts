// One match, from the seat's token to the end of its link.
import { ArenaClient, type ArenaEvents, type End, type Seat, type Transport } from '@tickshard/client';
import { ORIGIN } from '../geometry';
import type { Ground } from '../ground';
import type { Input } from '../input';
import type { Stage } from '../stage';
import { find, hint, write } from '../ui/page';
import { showSigns } from '../ui/signs';
import { Commentary, type Fighter } from './commentary';
import { drawArena, drawSticks } from './draw';
import { Effects } from './effects';
import { floorOf } from './floor';
import { readWish } from './hands';
import { ArenaMap } from './map';
import { showScore, showStanding, signsFor } from './panel';
import { Pilot } from './pilot';
import { EVENT, readWords } from './rules';
import { followVote } from './vote';

const FRAMING = { area: 1850, leastZoom: 12 };
/** A room that is running speaks at every tick. */
const SILENCE_MS = 1500;
const BOTS = ['Ash', 'Bolt', 'Cog', 'Dash', 'Echo', 'Flint'];

interface Host {
  nameOf(player: bigint): string;
  /** Called once, when the link has ended. */
  ended(end: End): void;
}

export class Match {
  readonly #client: ArenaClient;
  readonly #stage: Stage;
  readonly #host: Host;
  readonly #effects = new Effects();
  /** By entity. */
  readonly #fighters = new Map<number, Fighter>();
  readonly #commentary: Commentary;
  #joined: { map: ArenaMap; floor: Ground; pilot: Pilot } | undefined;
  #isDecided = false;
  #rocketTapped = false;

  constructor(token: string, transport: Transport, stage: Stage, host: Host) {
    const client = ArenaClient.join(token, transport);
    this.#client = client;
    this.#stage = stage;
    this.#host = host;
    this.#commentary = new Commentary(client, this.#effects, this.#fighters);
    client.on('joined', (room) => this.#begin(room));
    client.on('finished', ({ result }) => {
      this.#isDecided = true;
      showScore(JSON.parse(new TextDecoder().decode(result)).captures);
      hint('The match is over.');
    });
    client.on('ended', (end) => host.ended(end));

    hint('Entering the arena…');
    find('signs').hidden = true;
    find('feed').replaceChildren();
    find('leave').onclick = () => client.leave();
    find('rocket').onpointerdown = () => (this.#rocketTapped = true);
  }

  get roundTripMs(): number | undefined {
    return this.#client.signal?.roundTripMs;
  }

  close(): void {
    this.#client.close();
    find('signs').hidden = false;
  }

  frame(input: Input, nowMs: number, elapsedS: number): void {
    const client = this.#client;
    const stage = this.#stage;
    const due = client.advance();
    const { own, signal } = client;
    if (!this.#joined || !own || !signal) return;
    const { map, floor, pilot } = this.#joined;

    const entities = client.entities();
    const wish = readWish(input, stage, pilot.at ?? ORIGIN);
    wish.rocket ||= this.#rocketTapped;
    this.#rocketTapped = false;
    pilot.command(due, wish, entities);
    pilot.glide(elapsedS, find<HTMLInputElement>('predict').checked);
    const at = pilot.at ?? ORIGIN;
    this.#commentary.watch(entities, at, map);

    // The camera leans toward the middle of the field, as far as the screen has room.
    stage.begin({ x: at.x * (stage.width > stage.height ? 0.4 : 0.9), y: at.y * 0.45 }, FRAMING, elapsedS);
    floor.draw(stage.pen);
    drawArena(stage, { entities, own, at, aim: pilot.aim, map, fighters: this.#fighters }, nowMs);
    this.#effects.draw(stage, nowMs);
    drawSticks(stage, input.presses);

    find('signs').hidden = false;
    showSigns(stage, at, signsFor(own, entities, map));
    if (!this.#isDecided) showStanding(own, entities, client.roomTimeMs);
    write(find('hits'), `${pilot.hits.confirmed} of ${pilot.hits.seen}`);
    if (signal.silenceMs > SILENCE_MS) hint('The arena is silent. Reconnecting…');
  }

  #begin({ seats, tickHz }: ArenaEvents['joined']): void {
    const map = new ArenaMap(seats);
    const pilot = new Pilot(this.#client, map, this.#effects, tickHz);
    this.#joined = { map, floor: floorOf(map), pilot };
    this.#nameFighters(seats, map.sideSize);
    this.#client.on('game', ({ kind, data }) => {
      const [command = 0, victim = 0] = readWords(data);
      if (kind === EVENT.shot) pilot.hearOfShot(command, victim);
    });
    followVote(this.#client, seats.length, this.#fighters, () => (pilot.wantsEnd = true));
    this.#client.ready();
  }

  /** The rules number the fighters from 1: the seats, and then the bots that fill each side up. */
  #nameFighters(seats: Seat[], sideSize: number): void {
    const fighters = seats.map(({ player, side }) => ({ name: this.#host.nameOf(player), side: side % 2 }));
    for (const side of [0, 1]) {
      while (fighters.filter((fighter) => fighter.side === side).length < sideSize) {
        fighters.push({ name: `${BOTS[fighters.length % BOTS.length]} (bot)`, side });
      }
    }
    for (const [index, fighter] of fighters.entries()) this.#fighters.set(index + 1, fighter);
  }
}
