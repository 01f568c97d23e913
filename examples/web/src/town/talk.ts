// Chat and names: messages to those in view, and the player's profile.
import type { Character, SceneClient } from '@tickshard/client';
import { colourOf, type Identity } from '../identity';
import { listenToChat, log } from '../ui/chat';
import { find, toast } from '../ui/page';
import { MESSAGE } from './world';

const BUBBLE_MS = 7000;
/** Another client need not keep to this page's limits, so they are applied on arrival too. */
const LONGEST = { name: 24, text: 200 };

export function nameIn({ profile }: Character): string {
  return profile.name.slice(0, LONGEST.name) || 'Stranger';
}

export class Talk {
  readonly #scene: SceneClient;
  readonly #identity: Identity;
  readonly #bubbles = new Map<bigint, { text: string }>();

  constructor(scene: SceneClient, identity: Identity) {
    this.#scene = scene;
    this.#identity = identity;
    listenToChat((text) => {
      const sent = scene.send(MESSAGE.chat, new TextEncoder().encode(text));
      if (!sent) return false;
      this.#show(identity.player, text);
      if ([...scene.view].every((who) => who.npc)) log('Nobody is near enough to hear you.');
      return true;
    });
    scene.on('message', ({ sender, kind, data }) => {
      const text = new TextDecoder().decode(data).slice(0, LONGEST.text);
      if (kind === MESSAGE.chat && sender !== undefined) this.#show(sender, text);
      // Only the server can send with no sender, so no player can forge a notice.
      if (kind === MESSAGE.notice && sender === undefined) toast(text);
    });
    scene.on('appeared', ({ who, entered }) => entered && !who.npc && log(`${nameIn(who)} has come.`));
    scene.on('left', ({ who, exited }) => exited && !who.npc && log(`${nameIn(who)} has gone.`));

    const field = find<HTMLInputElement>('name');
    field.value = identity.name;
    field.addEventListener('change', () => {
      const name = field.value.trim();
      if (name && scene.setProfile({ name })) identity.name = name;
      field.value = identity.name;
    });
    field.addEventListener('keydown', ({ key }) => (key === 'Enter' || key === 'Escape') && field.blur());
  }

  nameOf(player: bigint): string {
    if (player === this.#identity.player) return this.#identity.name;
    const who = [...this.#scene.view].find((who) => !who.npc && who.id === player);
    return who ? nameIn(who) : 'Stranger';
  }

  bubbleOf(player: bigint): string | undefined {
    return this.#bubbles.get(player)?.text;
  }

  #show(player: bigint, text: string): void {
    const bubble = { text };
    this.#bubbles.set(player, bubble);
    setTimeout(() => this.#bubbles.get(player) === bubble && this.#bubbles.delete(player), BUBBLE_MS);
    log(text, { name: this.nameOf(player), colour: colourOf(player, 74) });
  }
}
