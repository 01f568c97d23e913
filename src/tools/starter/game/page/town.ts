// The town. Here the page moves its own player, and the server checks each report against the map.
import { distance, facingOf, speedWith, step } from '../shared/movement.ts';
import { Say } from '../shared/protocol.ts';
import { SHOP, SHOP_REACH } from '../shared/shop.ts';
import { drawCoin, drawGate, drawHero } from './figures.ts';
import type { Session } from './session.ts';
import { element, type Figure, loadMap, paint, setText } from './stage.ts';

const GATE_REACH = 2;
const map = loadMap(new URL('../maps/town.tmj', import.meta.url));
/** What the shop's panel was last built for. */
let shown = '';

export function townFrame(session: Session, seconds: number): void {
  const { town, me, purse } = session;
  setText('place', 'Lantern Town');
  setText('status', me ? `${purse.gold} gold${purse.items.map((item) => ` · ${item}`).join('')}` : 'Connecting');
  setText('hint', 'Walk with WASD or the arrows · Pick up coins · Visit the merchant · Step on the gate');
  if (!me || !town.walls) return;

  const { intent } = session.input;
  const moving = intent.x !== 0 || intent.z !== 0;
  me.position = town.walls.slide(me.position, step(me.position, intent, speedWith(purse.items), seconds));
  me.facing = facingOf(intent, me.facing);
  town.report({ ...me, stopped: !moving });

  const figures: Figure[] = [
    { ...me, draw: (pen) => drawHero(pen, { ...me, name: session.name, moving, isOwn: true }) },
  ];
  let isAtShop = false;
  for (const who of town.view) {
    const [pose, { name, attributes, inBattle }] = [town.poseOf(who), who.profile];
    const look = who.npc ? attributes.look : undefined;
    if (look === 'coin') figures.push({ ...pose, draw: drawCoin });
    else if (!inBattle) figures.push({ ...pose, draw: (pen) => drawHero(pen, { ...pose, name, hasHat: who.npc }) });
    isAtShop ||= look === 'merchant' && distance(me.position, pose.position) <= SHOP_REACH;
  }
  const gate = map.marks.get('gate');
  paint(map, me.position, figures, { darkness: 0.45, floor: gate && { position: gate, draw: drawGate } });
  showShop(session, isAtShop);
  showGate(session, gate !== undefined && distance(me.position, gate) <= GATE_REACH);
}

function showGate(session: Session, isOpen: boolean): void {
  element('gate').hidden = !isOpen;
  element('drop-in').onclick = () => session.search({ dropIn: 'dungeon' });
  element('private').onclick = () => session.search({ createPrivate: 'dungeon' });
  element('join').onsubmit = (event) => {
    event.preventDefault();
    void session.search({ code: (element('code') as HTMLInputElement).value });
  };
}

function showShop(session: Session, isOpen: boolean): void {
  const shop = element('shop');
  shop.hidden = !isOpen;
  if (shown === JSON.stringify(session.purse)) return;
  shown = JSON.stringify(session.purse);
  const buttons = SHOP.map(({ item, title, effect, price }) => {
    const button = document.createElement('button');
    button.disabled = session.purse.items.includes(item);
    for (const text of [title, button.disabled ? 'Yours' : `${price} gold`, effect]) {
      button.appendChild(document.createElement('span')).textContent = text;
    }
    button.onclick = () => {
      session.say(Say.Buy, item);
      button.blur();
    };
    return button;
  });
  shop.replaceChildren(...buttons);
}
