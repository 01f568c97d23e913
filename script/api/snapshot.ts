// Writes a graph of values as JSON, and reads it back in another engine.
//
// The JSON is a table of nodes, so that shared and circular references survive, and nothing recurses.
import { Handle, named, nameOf } from './names.ts';

/** A number, a text, a boolean and null stand for themselves, and `[index]` for a node. */
type Cell = number | string | boolean | null | [number];
/** The sort of a node, what it takes to make an empty one, and what goes into that. */
type Node = [sort: string, detail: string, ...cells: Cell[]];

const CONTAINERS = ['object', 'array', 'map', 'set'];
const PLAIN: unknown[] = [Object.prototype, Array.prototype, Map.prototype, Set.prototype, null];

/** What has one of `names` is not copied, like all that a reload knows by name. */
export function save(root: unknown, names?: Map<unknown, string>): string {
  const indexes = new Map<unknown, number>();
  const found: unknown[] = [];
  const cell = (value: unknown): Cell => {
    const type = typeof value;
    if (type === 'string' || type === 'boolean' || value === null) return value as Cell;
    if (type === 'number' && Number.isFinite(value) && !Object.is(value, -0)) return value as number;
    let index = indexes.get(value);
    if (index === undefined) {
      index = found.push(value) - 1;
      indexes.set(value, index);
    }
    return [index];
  };
  const nodes: Node[] = [];
  // The list grows as it is walked.
  cell([root]);
  try {
    for (const value of found) {
      const name = nameOf(value) ?? names?.get(value);
      nodes.push(name === undefined ? write(value, cell) : ['named', name]);
    }
  } catch (error) {
    throw new TypeError(`${placeOfNext(nodes)} holds ${(error as Error).message}`);
  }
  return JSON.stringify(nodes);
}

/** Names the key that leads to the node that could not be written. */
function placeOfNext(nodes: Node[]): string {
  for (const [sort, , ...cells] of nodes) {
    const at = cells.findIndex((cell) => Array.isArray(cell) && cell[0] === nodes.length);
    if (at > 0 && sort === 'object') return `the state's \`${cells[at - 1]}\``;
  }
  return 'the state';
}

function write(value: unknown, cell: (value: unknown) => Cell): Node {
  if (value === undefined) return ['undefined', ''];
  if (typeof value === 'number') return ['number', value === 0 ? '-0' : String(value)];
  if (typeof value === 'bigint') return ['bigint', String(value)];
  if (typeof value !== 'object' || value === null) {
    throw new TypeError(`a ${typeof value} that is not declared at the top of a file`);
  }
  if (value instanceof Handle) {
    const [make, ...parts] = value.$key();
    return ['handle', make, ...parts.map((part) => (typeof part === 'bigint' ? String(part) : (part as Cell)))];
  }
  if (value instanceof ArrayBuffer) return ['buffer', new Uint8Array(value).join()];
  if (ArrayBuffer.isView(value)) {
    const length = value instanceof DataView ? value.byteLength : (value as Uint8Array).length;
    return ['view', Reflect.get(value, Symbol.toStringTag), cell(value.buffer), value.byteOffset, length];
  }
  if (value instanceof RegExp) return ['pattern', value.source, value.flags];

  // These nodes have the number of their items' cells, those cells, and then each key with its value.
  const node: Node = [sortOf(value), classOf(value), 0];
  let keys = Object.keys(value);
  if (value instanceof Map) for (const [key, item] of value) node.push(cell(key), cell(item));
  else if (value instanceof Set) for (const item of value) node.push(cell(item));
  else if (Array.isArray(value) && value.length > 0 && keys[value.length - 1] !== String(value.length - 1)) {
    // The array has holes.
    keys.push('length');
  } else if (Array.isArray(value)) {
    for (const item of value) node.push(cell(item));
    keys = keys.slice(value.length);
  }
  node[2] = node.length - 3;
  for (const key of keys) {
    const property = Object.getOwnPropertyDescriptor(value, key) as PropertyDescriptor;
    if (!('value' in property)) throw new TypeError(`an object whose \`${key}\` is a getter; use a class`);
    node.push(key, cell(property.value));
  }
  if (Object.getOwnPropertySymbols(value).length > 0) throw new TypeError('an object with a symbol as a key');
  return node;
}

function sortOf(value: object): string {
  return Array.isArray(value) ? 'array' : value instanceof Map ? 'map' : value instanceof Set ? 'set' : 'object';
}

function classOf(value: object): string {
  const own = Object.getPrototypeOf(value);
  for (let prototype = own; !PLAIN.includes(prototype); prototype = Object.getPrototypeOf(prototype)) {
    if (nameOf(prototype.constructor) !== undefined) continue;
    const name = prototype.constructor?.name;
    throw new TypeError(`a ${name}, whose class has #private members or is not at the top of a file`);
  }
  return own === null ? 'null' : (nameOf(own.constructor) ?? '');
}

/** If the root is an array, each of its items goes into the object that `targets` has at its index, if it has one. */
export function restore(json: string, names?: Map<string, unknown>, targets: unknown[] = []): unknown {
  const nodes: Node[] = JSON.parse(json);
  const made = nodes.map((node) => (node[0] === 'named' && names?.get(node[1])) || make(node));
  const read = (cell: Cell | undefined): unknown => (Array.isArray(cell) ? made[cell[0]] : cell);
  nodes.forEach(([sort, type, buffer, offset, length], index) => {
    if (sort === 'view') made[index] = new (Reflect.get(globalThis, type))(read(buffer), offset, length);
  });
  targets.forEach((target, item) => {
    const cell = nodes[1]?.[item + 3];
    if (!Array.isArray(cell) || typeof target !== 'object' || target === null) return;
    empty(target, nodes[cell[0]] as Node, made[cell[0]]);
    made[cell[0]] = target;
  });
  nodes.forEach(([sort, type, count, ...cells], index) => {
    const value = made[index];
    if (!CONTAINERS.includes(sort) || Object.isFrozen(value)) return;
    let at = 0;
    while (at < (count as number)) {
      if (value instanceof Map) value.set(read(cells[at++]), read(cells[at++]));
      else if (value instanceof Set) value.add(read(cells[at++]));
      else (value as unknown[]).push(read(cells[at++]));
    }
    while (at < cells.length) (value as Record<string, unknown>)[cells[at++] as string] = read(cells[at++]);
    // The class comes last, so that none of its setters has run. Until now an object has had none.
    if (type !== 'null' && (type !== '' || sort === 'object')) {
      Object.setPrototypeOf(value, type === '' ? Object.prototype : (find(type) as typeof Object).prototype);
    }
  });
  return (made[0] as unknown[])[0];
}

/** Makes `target` ready to take what `node` has. Bytes have been read already, and are taken from their `copy`. */
function empty(target: object, [sort, , ...cells]: Node, copy: unknown): void {
  if (sort === 'view') (target as Uint8Array).set(copy as Uint8Array);
  if (sort === 'buffer') throw new TypeError('a constant is an ArrayBuffer; keep only a typed array');
  if (!CONTAINERS.includes(sort)) return;
  if (Object.isFrozen(target)) {
    const isFlat = (sort === 'object' || sort === 'array') && !cells.some(Array.isArray);
    if (!isFlat) throw new TypeError('a frozen constant holds objects');
    return;
  }
  if (target instanceof Map || target instanceof Set) target.clear();
  if (Array.isArray(target)) target.length = 0;
  for (const key of Object.keys(target)) Reflect.deleteProperty(target, key);
  if (sort === 'object') Object.setPrototypeOf(target, null);
}

function make([sort, detail, ...cells]: Node): unknown {
  if (sort === 'object') return Object.create(null);
  if (sort === 'array') return [];
  if (sort === 'map') return new Map();
  if (sort === 'set') return new Set();
  if (sort === 'number') return Number(detail);
  if (sort === 'bigint') return BigInt(detail);
  if (sort === 'named') return find(detail);
  if (sort === 'handle') return (find(detail) as (...parts: unknown[]) => unknown)(...cells);
  if (sort === 'buffer') return new Uint8Array(JSON.parse(`[${detail}]`)).buffer;
  return sort === 'pattern' ? new RegExp(detail, cells[0] as string) : undefined;
}

function find(name: string): unknown {
  const value = named(name);
  if (value === undefined) throw new TypeError(`the state needs ${name}, which is gone`);
  return value;
}
