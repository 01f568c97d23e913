// Going from the town to a match and back. The result is shown whatever comes between, be it a reload or a lost link.
import type { End, SceneClient } from '@tickshard/client';
import { Match } from './arena/match';
import { showResult } from './arena/panel';
import { outcomeOf } from './backend';
import type { Identity } from './identity';
import type { Stage } from './stage';
import type { Town } from './town/town';
import { ask, toast } from './ui/page';

export class Matches {
  /** The match that is on the screen, which it stays behind its result. */
  current: Match | undefined;
  readonly #scene: SceneClient;
  readonly #identity: Identity;
  readonly #town: Town;
  readonly #stage: Stage;
  /** The rooms whose results have been asked for. */
  readonly #asked = new Set<string>();

  constructor(scene: SceneClient, identity: Identity, town: Town, stage: Stage) {
    this.#scene = scene;
    this.#identity = identity;
    this.#town = town;
    this.#stage = stage;
    // A seat is announced again after each resume and reload, for as long as its room lasts.
    scene.on('seated', ({ room, token }) => this.current ?? this.#join(`${room}`, token));
    scene.on('arrived', () => {
      if (!identity.room) return;
      // The step off the gate may have been lost with the stream.
      town.stepOffGate();
      // A reloaded page asks only now, since a reward that came before its login would be missing from its ticket.
      if (!this.current) void this.#awaitResult(identity.room);
    });
  }

  #join(room: string, token: string): void {
    this.#identity.room = room;
    this.#town.halt();
    this.#town.stepOffGate();
    const nameOf = (player: bigint) => this.#town.nameOf(player);
    const ended = (end: End) => this.#end(room, end);
    this.#show(new Match(token, this.#scene.transport, this.#stage, { nameOf, ended }));
  }

  #end(room: string, { reason, detail }: End): void {
    if (reason === 'left') {
      this.#forget(room);
      return;
    }
    if (reason !== 'finished') {
      toast(`You are out of the match: ${detail || reason}.`, 'refusal');
      this.#show(undefined);
    }
    void this.#awaitResult(room);
  }

  async #awaitResult(room: string): Promise<void> {
    if (this.#asked.has(room)) return;
    this.#asked.add(room);
    const outcome = await outcomeOf(this.#identity.player, room);
    if (this.#identity.room === room) this.current?.close();
    if (outcome.state === 'finished') {
      this.#town.showProgress(outcome.progress);
      await showResult(outcome);
    } else if (outcome.state === 'aborted') {
      await ask('No result', `The match was stopped: ${outcome.detail}.`, 'Back to the city');
    }
    this.#forget(room);
  }

  #forget(room: string): void {
    if (this.#identity.room !== room) return;
    this.#identity.room = undefined;
    this.#show(undefined);
  }

  #show(match: Match | undefined): void {
    this.current?.close();
    this.current = match;
    document.body.dataset.mode = match ? 'arena' : 'town';
    this.#stage.cut();
  }
}
