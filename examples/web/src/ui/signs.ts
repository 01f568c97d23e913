// Labels over places in the world. That of a place off the screen waits at the edge and points to it.
import { angleTo, clamp, contains, distance, grown, minus, nearestIn, type Point, plus } from '../geometry';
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

const shown = new Map<string, { element: HTMLElement; arrow: HTMLElement; far: HTMLElement }>();

export function showSigns(stage: Stage, viewer: Point, signs: Sign[]): void {
  for (const [text, { element }] of shown) {
    if (signs.some((sign) => sign.text === text)) continue;
    element.remove();
    shown.delete(text);
  }
  // The style sheet keeps this frame clear of the panels.
  const frame = find('signs').getBoundingClientRect();
  for (const sign of signs) {
    const { element, arrow, far } = shown.get(sign.text) ?? add(sign);
    const wanted = stage.toScreen(plus(sign.at, { x: 0, y: -sign.lift }));
    const isAway = !contains(grown(stage.visible, -1), sign.at);
    arrow.hidden = !isAway;
    write(far, isAway ? `${Math.round(distance(viewer, sign.at))} m` : '');

    const centre = stage.toScreen(viewer);
    const way = minus(wanted, centre);
    const edge = minus(nearestIn(frame, wanted), centre);
    const spot = isAway
      ? nearestIn(frame, plus(centre, way, Math.min(edge.x / way.x || 1, edge.y / way.y || 1)))
      : wanted;
    const half = element.offsetWidth / 2;
    const x = clamp(spot.x, frame.left + half, frame.right - half) - half;
    element.style.translate = `${Math.round(x)}px ${Math.round(Math.max(spot.y, 20))}px`;
    element.onclick = sign.act ?? null;
    arrow.style.rotate = `${angleTo(viewer, sign.at).toFixed(2)}rad`;
  }
}

function add({ text, colour, act }: Sign) {
  const [arrow, far] = [make('i', 'arrow'), make('small', '')];
  const parts = { element: make(act ? 'button' : 'span', 'sign', arrow, text, far), arrow, far };
  parts.element.style.setProperty('--colour', colour);
  find('signs').append(parts.element);
  shown.set(text, parts);
  return parts;
}
