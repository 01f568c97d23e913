// Saves all that a script can have changed, for an engine that runs the same version in another process. Unlike a
// reload, that takes the variables at the top of its files too.
import { Definition, running } from './host.ts';
import { nameOf } from './names.ts';
import { restore, save } from './snapshot.ts';
import { setTimers, type Timers, timers } from './timers.ts';

/** With `mayHide`, a function in the variable can have state that nothing can read. A constant has no `set`. */
type Variable = [get: () => unknown, mayHide: boolean, set?: (value: unknown) => void];

/** The engine says where each function is in the code. */
type Located = { fileName: string; lineNumber: number; columnNumber: number };

const variables: Variable[] = [];

export function keep(more: Variable[]): void {
  for (const variable of more) variables.push(variable);
}

export function checkpoint(handles: unknown[]): string {
  const values = variables.map(([get, mayHide, set]) => {
    const value = get();
    if (typeof value !== 'function') return value instanceof Definition ? null : value;
    if (mayHide) throw new TypeError(`a function or class at the top of a file may hide state: ${value.name}`);
    // Of a class, only the static members can have changed.
    return set ? value : Object.keys(value).length ? { ...value } : null;
  });
  const names = new Map([...methods()].map(([place, method]) => [method, place]));
  return save([running.state, timers, handles, ...values], names);
}

export function fromCheckpoint(json: string): void {
  const constants = variables.map(([get, , set]) => (set ? undefined : get()));
  const restored = restore(json, methods(), [undefined, undefined, undefined, ...constants]);
  const [state, savedTimers, , ...values] = restored as [unknown, Timers, ...unknown[]];
  running.state = state;
  setTimers(savedTimers);
  variables.forEach(([get, , set], index) => {
    if (set) set(values[index]);
    else if (typeof get() === 'function') Object.assign(get() as object, values[index]);
  });
}

/** The functions that are written into the variables' objects, each by its place in the code. */
function methods(): Map<string, unknown> {
  const byPlace = new Map<string, unknown>();
  // The set grows as it is walked.
  const found = new Set(variables.filter(([, mayHide]) => !mayHide).map(([get]) => get()));
  for (const value of found) {
    if (nameOf(value) !== undefined || ArrayBuffer.isView(value)) continue;
    if (typeof value === 'function') {
      const { fileName, lineNumber, columnNumber } = value as unknown as Located;
      const place = `the function at ${fileName}:${lineNumber}:${columnNumber}`;
      if (byPlace.has(place)) throw new TypeError(`${place} is a closure`);
      byPlace.set(place, value);
    } else if (typeof value === 'object' && value !== null) {
      // This runs no getter, which could change the game.
      for (const key of Object.keys(value)) found.add(Object.getOwnPropertyDescriptor(value, key)?.value);
    }
  }
  return byPlace;
}
