// One frame of a scene: the ground, what stands on it from back to front, and then names and speech.
import { contains, direction, grown, type Point, plus, TURN } from '../geometry';
import { FONT, glow, label, oval, type Pen, polygon, ring, SHADOW, slab } from '../paint';
import type { Stage } from '../stage';
import { drawFigure, FIGURE_HEIGHT, type Figure } from './figure';
import type { Prop } from './scenery/props';
import type { Scenery } from './scenery/scenery';
import { GATE, type Portal } from './world';

export interface Person {
  figure: Figure;
  name: string;
  colour: string;
  role: 'own' | 'player' | 'away' | 'npc';
  says: string | undefined;
}

interface Picture {
  scenery: Scenery;
  portals: Portal[];
  hasGate: boolean;
  people: Person[];
  /** Where the player is walking to. */
  goal: Point | undefined;
}

const NAME_COLOURS = { own: '#ffd166', player: '#ffffff', away: '#c4cbd8', npc: '#cfe9c0' };
/** No prop reaches further from its foot. */
const PROP_REACH = 20;
const BUBBLE = { widthPx: 190, linePx: 17, lines: 4 };

export function drawTown(stage: Stage, { scenery, portals, hasGate, people, goal }: Picture, nowMs: number): void {
  const { pen } = stage;
  const around = grown(stage.visible, PROP_REACH);
  scenery.ground.draw(pen);
  for (const { at, reach, colour } of portals) drawPortal(pen, at, reach * 0.7, colour, nowMs);
  if (hasGate) drawPortal(pen, GATE.at, GATE.radius, GATE.colour, nowMs);
  if (goal) ring(pen, '#ffffffcc', goal, 0.8 + 0.15 * Math.sin(nowMs / 120), 0.2);

  const standing = (figure: Figure, colour: string, role: Person['role']): Prop => ({
    at: figure.at,
    draw: () => {
      pen.globalAlpha = role === 'away' ? 0.5 : 1;
      drawFigure(pen, figure, colour, role === 'npc', nowMs);
      pen.globalAlpha = 1;
    },
  });
  const guides = portals.filter((portal) => portal.kind === 'npc');
  const props = [
    ...scenery.props(around),
    ...guides.map(({ at }) => standing({ at, facing: 180, moving: false }, '#2b8a80', 'npc')),
    ...people.map(({ figure, colour, role }) => standing(figure, colour, role)),
  ];
  for (const prop of props.filter(({ at }) => contains(around, at)).sort((a, b) => a.at.y - b.at.y)) {
    prop.draw(pen, nowMs);
  }

  const above = ({ at }: Figure) => plus(at, { x: 0, y: -FIGURE_HEIGHT - 0.3 });
  for (const { figure, name, role } of people) stage.pinned(above(figure), () => label(pen, NAME_COLOURS[role], name));
  for (const { figure, says } of people) if (says) stage.pinned(above(figure), () => drawBubble(pen, says));
}

function drawPortal(pen: Pen, at: Point, radius: number, colour: string, nowMs: number): void {
  oval(pen, '#2a2444', at.x, at.y, radius);
  glow(pen, colour, at, radius * (2 + 0.15 * Math.sin(nowMs / 400)));
  ring(pen, colour, at, radius, 0.4);
  pen.setLineDash([radius * 0.5, radius * 0.28]);
  pen.lineDashOffset = nowMs / 400;
  ring(pen, '#ffffffbb', at, radius * 0.62, 0.2);
  pen.setLineDash([]);
  for (let spark = 0; spark < 9; spark++) {
    const age = (nowMs / 1800 + spark * 0.37) % 1;
    const { x, y } = plus(at, direction((spark / 9) * TURN), radius * 0.85);
    oval(pen, `rgb(255 255 255 / ${1 - age})`, x, y - age * 3.5, 0.18);
  }
}

function drawBubble(pen: Pen, text: string): void {
  pen.font = `13px ${FONT}`;
  pen.textAlign = 'center';
  const lines = wrapped(pen, text);
  const width = Math.max(...lines.map((line) => pen.measureText(line).width)) + 20;
  const height = lines.length * BUBBLE.linePx + 11;
  const top = -22 - height;
  slab(pen, SHADOW, -width / 2, top + 2, width, height, 10);
  slab(pen, 'white', -width / 2, top, width, height, 10);
  polygon(pen, 'white', [-6, -23], [6, -23], [0, -15]);
  pen.fillStyle = '#222a3a';
  for (const [row, line] of lines.entries()) pen.fillText(line, 0, top + 1 + (row + 1) * BUBBLE.linePx);
}

/** The whole text is in the log, so a bubble may cut it short. */
function wrapped(pen: Pen, text: string): string[] {
  const lines: string[] = [];
  let line = '';
  for (const word of text.match(/\S{1,18}\s?/gu) ?? []) {
    if (line && pen.measureText(line + word).width > BUBBLE.widthPx) {
      if (lines.length === BUBBLE.lines - 1) return [...lines, `${line}…`];
      lines.push(line.trim());
      line = '';
    }
    line += word;
  }
  return [...lines, line.trim()];
}
