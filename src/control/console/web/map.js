// A scene from above, with x to the right and z up: its walls, its cells, its players, and whom one of them sees.

/** @typedef {[number, number]} Point */
/**
 * @typedef {object} SceneMap
 * @property {Instance} place
 * @property {string} name
 * @property {[Point, Point]} bounds
 * @property {{ kind: string, cell_size?: number, reach?: number, radius?: number, view_cap?: number }} interest
 * @property {boolean} has_walls
 * @property {number[]} shut_doors
 * @property {[string, Point][]} players
 * @property {number} player_count It is more than `players` has, if they were too many to draw.
 * @property {Point[]} npcs
 * @property {[string, string][]} view The viewer and then all whom it sees, each with its name.
 */

/** @typedef {{ points: Point[], door: number | null }} Outline */

const PICK_PIXELS = 12;

class MapView {
  canvas = h('canvas', { class: 'map', role: 'img', 'aria-label': 'A map of the scene' });
  /** @type {SceneMap | undefined} */
  map;
  /** @type {Point} */
  centre = [0, 0];
  /** Pixels a unit. */
  scale = 1;
  /** The outline of the floors, and that of each door by its index. @type {{ floor: Path2D, doors: Map<number, Path2D> } | undefined} */
  walls;

  /** @param {(player: string | undefined) => void} onPick */
  constructor(onPick) {
    let dragged = 0;
    this.canvas.onpointerdown = (event) => {
      dragged = 0;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (buttons !== 1) return;
      dragged += Math.hypot(movementX, movementY);
      this.centre = [this.centre[0] - movementX / this.scale, this.centre[1] + movementY / this.scale];
      this.draw();
    };
    this.canvas.onclick = (event) => dragged < 5 && onPick(this.playerAt([event.offsetX, event.offsetY]));
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      const before = this.toScene([event.offsetX, event.offsetY]);
      this.scale = Math.min(200, Math.max(0.002, this.scale * 0.998 ** event.deltaY));
      const after = this.toScene([event.offsetX, event.offsetY]);
      this.centre = [this.centre[0] + before[0] - after[0], this.centre[1] + before[1] - after[1]];
      this.draw();
    };
  }

  /** @param {SceneMap} map */
  show(map) {
    const isFirst = !this.map;
    this.map = map;
    if (isFirst) this.fit();
    else this.draw();
  }

  /** @param {Outline[]} outlines */
  setWalls(outlines) {
    this.walls = { floor: new Path2D(), doors: new Map() };
    const { floor, doors } = this.walls;
    for (const { points, door } of outlines) {
      const path = door === null ? floor : (doors.get(door) ?? new Path2D());
      if (door !== null) doors.set(door, path);
      for (const [index, point] of points.entries()) path[index ? 'lineTo' : 'moveTo'](...point);
    }
  }

  clear() {
    this.map = undefined;
    easel(this.canvas);
  }

  /** Brings all players into sight. */
  fit() {
    const points = this.map?.players.length ? this.map.players.map((player) => player[1]) : [[0, 0]];
    const [xs, zs] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, right, low, high] = [Math.min(...xs), Math.max(...xs), Math.min(...zs), Math.max(...zs)];
    const { clientWidth, clientHeight } = this.canvas;
    this.centre = [(left + right) / 2, (low + high) / 2];
    this.scale = 0.92 * Math.min(clientWidth / Math.max(right - left, 160), clientHeight / Math.max(high - low, 160));
    this.draw();
  }

  /** @param {Point} point @returns {Point} */
  toScreen([x, z]) {
    const { canvas, centre, scale } = this;
    return [canvas.clientWidth / 2 + (x - centre[0]) * scale, canvas.clientHeight / 2 - (z - centre[1]) * scale];
  }

  /** @param {Point} pixel @returns {Point} */
  toScene([x, y]) {
    const { canvas, centre, scale } = this;
    return [centre[0] + (x - canvas.clientWidth / 2) / scale, centre[1] - (y - canvas.clientHeight / 2) / scale];
  }

  /** @param {Point} pixel */
  playerAt(pixel) {
    const [x, z] = this.toScene(pixel);
    let [nearest, least] = [/** @type {string | undefined} */ (undefined), PICK_PIXELS / this.scale];
    for (const [player, at] of this.map?.players ?? []) {
      const distance = Math.hypot(at[0] - x, at[1] - z);
      if (distance < least) [nearest, least] = [player, distance];
    }
    return nearest;
  }

  draw() {
    if (!this.map) return;
    const [{ pen }, { bounds, interest, players, npcs }] = [easel(this.canvas), this.map];
    this.drawWalls(pen, this.map.shut_doors);
    if (interest.cell_size) this.drawCells(pen, interest.cell_size, players);
    pen.strokeStyle = '#8d9bb0';
    pen.strokeRect(...this.box(bounds[0], bounds[1][0] - bounds[0][0], bounds[1][1] - bounds[0][1]));
    this.drawDots(pen, npcs, '#b794f6', 0);
    this.drawDots(
      pen,
      players.map((player) => player[1]),
      '#78b4ff',
      0,
    );
    this.drawView(pen, this.map);
  }

  /** @param {CanvasRenderingContext2D} pen @param {number[]} shut */
  drawWalls(pen, shut) {
    if (!this.walls) return;
    pen.save();
    pen.transform(this.scale, 0, 0, -this.scale, ...this.toScreen([0, 0]));
    pen.fillStyle = '#18212d';
    pen.fill(this.walls.floor);
    pen.lineWidth = 1 / this.scale;
    pen.strokeStyle = '#66758c';
    pen.stroke(this.walls.floor);
    for (const [door, path] of this.walls.doors) {
      pen.strokeStyle = shut.includes(door) ? '#f0616d' : '#3d5a4c';
      pen.stroke(path);
    }
    pen.restore();
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} size @param {[string, Point][]} players */
  drawCells(pen, size, players) {
    // Each player shades its cell a little, so that crowds stand out.
    pen.fillStyle = 'rgb(120 180 255 / 1.5%)';
    for (const [, at] of players) pen.fillRect(...this.box(cellCorner(at, size, 0), size, size));
    const [step, [left, top]] = [size * this.scale, this.toScreen(cellCorner(this.toScene([0, 0]), size, 0))];
    if (step < 5) return;
    const { clientWidth, clientHeight } = this.canvas;
    pen.fillStyle = '#1d2633';
    for (let x = left; x < clientWidth; x += step) pen.fillRect(x, 0, 1, clientHeight);
    for (let y = top; y < clientHeight; y += step) pen.fillRect(0, y, clientWidth, 1);
  }

  /** @param {CanvasRenderingContext2D} pen @param {SceneMap} map */
  drawView(pen, { view, players, interest: { cell_size: size, reach = 0, radius } }) {
    const positions = new Map(players);
    const [viewer, ...seen] = view.map(([player]) => positions.get(player));
    if (!viewer) return;
    const [eye, others] = [this.toScreen(viewer), seen.filter((at) => at !== undefined)];
    pen.beginPath();
    if (size) pen.rect(...this.box(cellCorner(viewer, size, reach), size * (2 * reach + 1), size * (2 * reach + 1)));
    if (radius) pen.arc(...eye, radius * this.scale, 0, 2 * Math.PI);
    pen.fillStyle = 'rgb(72 214 176 / 7%)';
    pen.fill();
    for (const other of others) {
      pen.moveTo(...eye);
      pen.lineTo(...this.toScreen(other));
    }
    pen.strokeStyle = 'rgb(72 214 176 / 55%)';
    pen.stroke();
    this.drawDots(pen, others, '#48d6b0', 1);
    this.drawDots(pen, [viewer], '#f5b84a', 3);

    const name = (view[0][1] || view[0][0]).slice(0, 32);
    pen.font = '600 13px system-ui, sans-serif';
    pen.fillStyle = 'rgb(10 14 20 / 85%)';
    pen.fillRect(eye[0] + 9, eye[1] - 24, pen.measureText(name).width + 10, 20);
    pen.fillStyle = '#f5b84a';
    pen.fillText(name, eye[0] + 14, eye[1] - 9);
  }

  /** @param {CanvasRenderingContext2D} pen @param {Point[]} points @param {string} colour @param {number} extra */
  drawDots(pen, points, colour, extra) {
    pen.fillStyle = colour;
    for (const point of points) {
      pen.beginPath();
      pen.arc(...this.toScreen(point), Math.min(4, Math.max(1.8, this.scale)) + extra, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  /** @param {Point} corner @param {number} width @param {number} depth @returns {[number, number, number, number]} */
  box(corner, width, depth) {
    return [...this.toScreen(corner), width * this.scale, -depth * this.scale];
  }
}

/** The low corner of the cell that is `back` cells before a point's. @param {Point} at @param {number} size @param {number} back @returns {Point} */
function cellCorner([x, z], size, back) {
  return [(Math.floor(x / size) - back) * size, (Math.floor(z / size) - back) * size];
}
