// Writes a graph of values as JSON, and reads it back in an engine that runs another version of the script.
//
// The JSON is a table of nodes, so that shared and circular references survive, and nothing recurses.
import { Handle, named, nameOf } from './names.ts';

/** A number, a text, a boolean and null stand for themselves, and `[index]` for a node. */
type Cell = number | string | boolean | null | [number];
/** The sort of a node, what it takes to make an empty one, and what goes into that. */
type Node = [sort: string, detail: string, ...cells: Cell[]];

const PLAIN: unknown[] = [Object.prototype, Array.prototype, Map.prototype, Set.prototype, null];

export function save(root: unknown): string {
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
    for (const value of found) nodes.push(write(value, cell));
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
  const name = nameOf(value);
  if (name !== undefined) return ['named', name];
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

export function restore(json: string): unknown {
  const nodes: Node[] = JSON.parse(json);
  const made = nodes.map(make);
  const read = (cell: Cell | undefined): unknown => (Array.isArray(cell) ? made[cell[0]] : cell);
  nodes.forEach(([sort, type, buffer, offset, length], index) => {
    if (sort === 'view') made[index] = new (Reflect.get(globalThis, type))(read(buffer), offset, length);
  });
  nodes.forEach(([sort, type, count, ...cells], index) => {
    if (!['object', 'array', 'map', 'set'].includes(sort)) return;
    const value = made[index];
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
