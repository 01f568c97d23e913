// What each timer is to call. The server keeps the times.
import { host, running } from './host.ts';
import { named, nameOf } from './names.ts';

export interface Timers {
  lastId: number;
  /** The name of each timer's function, and its further arguments. A repeating timer has none. */
  byId: Map<number, { run: string; parts?: unknown[] }>;
  /** A function repeats on one timer at most, so that setting it again never doubles it. */
  repeating: Map<string, number>;
}

export let timers: Timers = { lastId: 0, byId: new Map(), repeating: new Map() };

/** Replaces the timers. It throws if this version of the script lacks the function of one. */
export function setTimers(to: Timers = { lastId: 0, byId: new Map(), repeating: new Map() }): void {
  for (const { run } of to.byId.values()) {
    if (typeof named(run) !== 'function') throw new TypeError(`a timer needs ${run}, which is gone`);
  }
  timers = to;
}

/** A timer with no `parts` repeats. */
export function setTimer(seconds: number, fn: unknown, parts?: unknown[]): number {
  const run = typeof fn === 'function' ? nameOf(fn) : undefined;
  if (run === undefined) {
    throw new TypeError('a timer needs a function that is declared at the top of a file, for a reload to find it by');
  }
  const id = (parts ? undefined : timers.repeating.get(run)) ?? ++timers.lastId;
  host('setTimer', id, seconds, !parts);
  timers.byId.set(id, parts ? { run, parts } : { run });
  if (!parts) timers.repeating.set(run, id);
  return id;
}

export function cancel(id: number): void {
  host('cancelTimer', id);
  const timer = timers.byId.get(id);
  if (timer && !timer.parts) timers.repeating.delete(timer.run);
  timers.byId.delete(id);
}

export function fire(place: unknown, id: number): void {
  const timer = timers.byId.get(id);
  if (!timer) return;
  if (timer.parts) timers.byId.delete(id);
  (named(timer.run) as (...parts: unknown[]) => void)(place, running.state, ...(timer.parts ?? []));
}
