// One match, from the seat's token to the end of its link.
import { ArenaClient, type ArenaEvents, type End, type Transport, type Walls } from '@tickshard/client';
import { ORIGIN } from '../geometry';
import type { Ground } from '../ground';
import type { Input } from '../input';
import type { Stage } from '../stage';
import { find, hint, write } from '../ui/page';
import { showSigns } from '../ui/signs';
import { Commentary } from './commentary';
import { drawArena, drawSticks } from './draw';
import { Effects } from './effects';
import { Fighters } from './fighters';
import { drawBases, floorOf } from './floor';
import { readWish } from './hands';
import { ArenaMap } from './map';
import { showScore, showStanding, signsFor } from './panel';
import { Pilot } from './pilot';
import { EVENT, readWords } from './rules';
import { followVote } from './vote';

const FRAMING = { area: 1850, leastZoom: 12 };
/** A room that is running speaks at every tick. */
const SILENCE_MS = 1500;

interface Host {
  nameOf(player: bigint): string;
  /** Called once, when the link has ended. */
  ended(end: End): void;
}

interface Joined {
  tickHz: number;
  fighters: Fighters;
  commentary: Commentary;
}

/** What there is once the walls have come. */
interface Field {
  floor: Ground;
  pilot: Pilot;
}

export class Match {
  readonly #client: ArenaClient;
  readonly #stage: Stage;
  readonly #host: Host;
  readonly #effects = new Effects();
  #joined: Joined | undefined;
  #field: Field | undefined;
  #wantsEnd = false;
  #isDecided = false;
  #rocketTapped = false;

  constructor(token: string, transport: Transport, stage: Stage, host: Host) {
    const client = ArenaClient.join(token, transport);
    this.#client = client;
    this.#stage = stage;
    this.#host = host;
    client.on('joined', (room) => this.#begin(room));
    client.wantWalls();
    client.on('walls', (walls) => this.#layOut(walls));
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
    if (!this.#joined || !this.#field || !own || !signal) return;
    const entities = client.entities();
    const [{ fighters, commentary }, { floor, pilot }] = [this.#joined, this.#field];
    const { map } = pilot;
    map.watch(entities, own);
    pilot.wantsEnd = this.#wantsEnd;
    fighters.watch(entities);

    const wish = readWish(input, stage, pilot.at ?? ORIGIN);
    wish.rocket ||= this.#rocketTapped;
    this.#rocketTapped = false;
    pilot.command(due, wish, entities);
    pilot.glide(elapsedS, find<HTMLInputElement>('predict').checked);
    const at = pilot.at ?? ORIGIN;
    commentary.watch(entities, at, map);

    // The camera leans toward the middle of the field, as far as the screen has room.
    stage.begin({ x: at.x * (stage.width > stage.height ? 0.4 : 0.9), y: at.y * 0.45 }, FRAMING, elapsedS);
    floor.draw(stage.pen);
    drawBases(stage.pen, map);
    drawArena(stage, { entities, own, at, aim: pilot.aim, map, fighters }, nowMs);
    this.#effects.draw(stage, nowMs);
    drawSticks(stage, input.presses);

    find('signs').hidden = false;
    showSigns(stage, at, signsFor(own, entities, map));
    if (!this.#isDecided) showStanding(own, entities, client.roomTimeMs);
    write(find('hits'), `${pilot.hits.confirmed} of ${pilot.hits.seen}`);
    if (signal.silenceMs > SILENCE_MS) hint('The arena is silent. Reconnecting…');
  }

  #begin({ seats, tickHz }: ArenaEvents['joined']): void {
    const client = this.#client;
    const fighters = new Fighters(seats, (player) => this.#host.nameOf(player));
    const commentary = new Commentary(client, this.#effects, fighters);
    this.#joined = { tickHz, fighters, commentary };
    client.on('game', ({ kind, data }) => {
      const [command = 0, victim = 0] = readWords(data);
      if (kind === EVENT.shot) this.#field?.pilot.hearOfShot(command, victim);
    });
    followVote(client, seats.length, fighters, () => (this.#wantsEnd = true));
    client.ready();
  }

  #layOut(walls: Walls): void {
    if (!this.#joined || this.#field) return;
    const map = new ArenaMap(walls);
    this.#field = { floor: floorOf(map), pilot: new Pilot(this.#client, map, this.#effects, this.#joined.tickHz) };
  }
}
