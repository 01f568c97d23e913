// Life in a scene: it keeps the picture in step with the server's events, walks the player, and takes portals.
import type { SceneClient } from '@tickshard/client';
import type { Progress } from '../backend';
import { distance, ORIGIN, type Point, plus } from '../geometry';
import { colourOf, type Identity } from '../identity';
import type { Input } from '../input';
import type { Stage } from '../stage';
import { toast } from '../ui/page';
import { type Sign, showSigns } from '../ui/signs';
import { drawTown, type Person } from './draw';
import { Echo } from './echo';
import { inWords, showHint, showPlace, showProgress, showSurroundings } from './panel';
import { type Scenery, sceneryOf } from './scenery/scenery';
import { nameIn, Talk } from './talk';
import { Walker } from './walker';
import { CITY, flat, GATE, isOnGate, PORTALS, type Portal } from './world';

const FRAMING = { area: 5600, leastZoom: 9 };
/** From further off than this, one sign points to the town and not one to each of its places. */
const TOWN_RADIUS = 150;
const OFF_GATE = { x: 0, y: -9 };

export class Town {
  readonly #scene: SceneClient;
  readonly #identity: Identity;
  readonly #stage: Stage;
  readonly #walker: Walker;
  readonly #talk: Talk;
  readonly #echo: Echo;
  readonly #done = { walk: false, progress: { level: 1, inGuild: false } };
  #place: { scene: number; scenery: Scenery; portals: Portal[] } | undefined;
  /** From `arrived` until the stream is lost or the player is placed anew, which is when reports count. */
  #canWalk = false;
  /** A portal is tried once for each time that the player steps into it. */
  #standsIn: Portal | undefined;

  constructor(scene: SceneClient, identity: Identity, stage: Stage) {
    this.#scene = scene;
    this.#identity = identity;
    this.#stage = stage;
    this.#walker = new Walker(scene);
    this.#talk = new Talk(scene, identity);
    this.#echo = new Echo(scene, identity.player);

    scene.wantWalls();
    scene.on('placed', ({ scene: id, map, position, facing }) => {
      const portals = PORTALS.filter((portal) => portal.scene === id && portal.kind !== 'minimap');
      this.#place = { scene: id, scenery: sceneryOf(map), portals };
      this.#land(flat(position), facing);
      showPlace(scene, id);
    });
    scene.on('jumped', ({ position, facing }) => this.#land(flat(position), facing));
    scene.on('corrected', ({ position, facing }) => this.#walker.put(flat(position), facing));
    scene.on('arrived', () => (this.#canWalk = true));
    for (const loss of ['dropped', 'redirected', 'closed'] as const) scene.on(loss, () => (this.#canWalk = false));

    scene.on('casting', ({ durationMs }) => toast(`Stand still for ${Math.ceil(durationMs / 1000)} s to travel.`));
    scene.on('transferRefused', (refusal) => toast(inWords(refusal), 'refusal'));
    scene.on('refused', (refusal) => toast(inWords(refusal), 'refusal'));
    // A hidden tab draws no frames, so its player stops. One who was only passing over the gate must not stop on it.
    document.addEventListener('visibilitychange', () => {
      const goal = this.#walker.path.at(-1);
      this.halt();
      if (goal && !isOnGate(goal)) this.stepOffGate();
    });
  }

  get roundTripMs(): number | undefined {
    return this.#echo.roundTripMs;
  }

  nameOf(player: bigint): string {
    return this.#talk.nameOf(player);
  }

  halt(): void {
    this.#walker.halt();
  }

  /**
   * The gate gives a match to whoever stands on it, so a player who wants none must not. It does not walk off, since
   * a reload or a hidden tab would stop it halfway.
   */
  stepOffGate(): void {
    const { at } = this.#walker;
    if (this.#place?.scene === CITY && isOnGate(at)) this.#walker.leapTo(plus(at, OFF_GATE));
  }

  showProgress(progress: Progress): void {
    this.#done.progress = progress;
    showProgress(progress);
  }

  frame(input: Input, nowMs: number, elapsedS: number): void {
    if (!this.#place) return;
    const { scene, scenery, portals } = this.#place;
    const walker = this.#walker;
    if (this.#canWalk) this.#walk(input, elapsedS, scenery);

    this.#stage.begin(walker.at, FRAMING, elapsedS);
    const hasGate = scene === CITY;
    drawTown(this.#stage, { scenery, portals, hasGate, people: this.#people(), goal: walker.path.at(-1) }, nowMs);
    showSigns(this.#stage, walker.at, this.#signs(portals, hasGate));
    showSurroundings(this.#scene, walker.at);
    showHint(scene, walker.at, this.#done);
  }

  #land(at: Point, facing: number): void {
    this.#canWalk = false;
    this.#walker.put(at, facing);
    this.#standsIn = this.#portalAt(at);
  }

  #walk(input: Input, elapsedS: number, scenery: Scenery): void {
    const [press] = input.presses;
    if (press) this.#walkTo(this.#stage.toWorld(press.at));
    this.#walker.step(input.way, elapsedS, scenery);
    this.#done.walk ||= this.#walker.moving;

    const portal = this.#portalAt(this.#walker.at);
    if (portal && portal !== this.#standsIn) {
      this.halt();
      this.#scene.transfer({ portal: portal.id });
    }
    this.#standsIn = portal;
  }

  #walkTo(goal: Point): void {
    if (this.#place) this.#walker.walkTo(goal, this.#place.scenery);
  }

  #portalAt(at: Point): Portal | undefined {
    return this.#place?.portals.find((portal) => distance(portal.at, at) < portal.reach * 0.7);
  }

  #people(): Person[] {
    const { player, name } = this.#identity;
    const others = [...this.#scene.view].filter((who) => !(who.npc && who.profile.attributes.gate));
    return [
      ...others.map((who): Person => {
        const { position, facing, moving } = this.#scene.poseOf(who);
        const away = who.profile.dropped ? ' (away)' : who.profile.inBattle ? ' (in the arena)' : '';
        return {
          figure: { at: flat(position), facing, moving },
          name: nameIn(who) + away,
          colour: colourOf(who.id, who.npc ? 40 : 58),
          role: who.npc ? 'npc' : away ? 'away' : 'player',
          says: who.npc ? undefined : this.#talk.bubbleOf(who.id),
        };
      }),
      { figure: this.#walker, name, colour: colourOf(player), role: 'own', says: this.#talk.bubbleOf(player) },
    ];
  }

  #signs(portals: Portal[], hasGate: boolean): Sign[] {
    const sign = (text: string, at: Point, colour: string, lift: number) => {
      return { text, at, colour, lift, act: () => this.#walkTo(at) };
    };
    const isFar = hasGate && distance(this.#walker.at, ORIGIN) > TOWN_RADIUS;
    const signs = portals
      .filter(({ at }) => !isFar || distance(at, this.#walker.at) < TOWN_RADIUS)
      .map(({ title, at, colour, reach }) => sign(title, at, colour, reach + 3));
    if (isFar) signs.push(sign('Town square', ORIGIN, GATE.colour, 0));
    else if (hasGate) signs.unshift(sign('Arena gate', GATE.at, GATE.colour, -5.5));
    return signs;
  }
}
