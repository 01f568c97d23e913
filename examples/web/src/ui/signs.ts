// Labels over places in the world. That of a place off the screen waits at the edge and points to it.
import {
  angleTo,
  type Box,
  between,
  boxAround,
  contains,
  crossing,
  distance,
  grown,
  nearestIn,
  type Point,
  plus,
} from '../geometry';
import type { Stage } from '../stage';
import { find, make, write } from './page';

export interface Sign {
  text: string;
  colour: string;
  at: Point;
  /** How far above the place it hangs. */
  lift: number;
  /** Makes it a button. */
  act?: () => void;
}

const HALF_HEIGHT_PX = 17;
const shown = new Map<string, ReturnType<typeof add>>();

/** Where two would overlap, the earlier keeps its place. */
export function showSigns(stage: Stage, viewer: Point, signs: Sign[]): void {
  for (const [text, { element }] of shown) {
    if (signs.some((sign) => sign.text === text)) continue;
    element.remove();
    shown.delete(text);
  }
  const taken: Box[] = [...document.querySelectorAll('section, #chat, #hint')].map((it) => it.getBoundingClientRect());
  const middle = { x: stage.width / 2, y: stage.height / 2 };
  for (const sign of signs) {
    const { element, arrow, far } = shown.get(sign.text) ?? add(sign);
    const isAway = !contains(stage.visible, sign.at);
    arrow.hidden = !isAway;
    arrow.style.rotate = `${angleTo(viewer, sign.at).toFixed(2)}rad`;
    write(far, isAway ? `${Math.round(distance(viewer, sign.at))} m` : '');
    element.onclick = sign.act ?? null;

    const halfWidth = element.offsetWidth / 2;
    const screen = grown(boxAround(middle, middle.x - halfWidth, middle.y - HALF_HEIGHT_PX), -6);
    const wanted = stage.toScreen(plus(sign.at, { x: 0, y: -sign.lift }));
    const spot = nearestIn(screen, between(wanted, middle, crossing(screen, wanted, middle) ?? 0));
    const box = clearOf(taken, boxAround(spot, halfWidth, HALF_HEIGHT_PX), spot.y < middle.y);
    element.style.translate = `${Math.round(box.left)}px ${Math.round(box.top)}px`;
    taken.push(box);
  }
}

/** Slides a box down or up until it is on none of the others. */
function clearOf(others: Box[], box: Box, down: boolean): Box {
  const under = others.find(
    (it) => it.left < box.right && it.right > box.left && it.top < box.bottom && it.bottom > box.top,
  );
  if (!under) return box;
  const by = down ? under.bottom - box.top + 1 : under.top - box.bottom - 1;
  return clearOf(others, { ...box, top: box.top + by, bottom: box.bottom + by }, down);
}

function add({ text, colour, act }: Sign) {
  const [arrow, far] = [make('i', 'arrow'), make('small', '')];
  const parts = { element: make(act ? 'button' : 'span', 'sign', arrow, text, far), arrow, far };
  parts.element.style.setProperty('--colour', colour);
  find('signs').append(parts.element);
  shown.set(text, parts);
  return parts;
}
