// The names by which a reload finds the new version of a function, a class or a kind of entity.

const names = new Map<unknown, string>();
const values = new Map<string, unknown>();

/** Has a reload keep this very object, and not a copy of it. */
export function name(path: string, value: unknown): void {
  if (!names.has(value)) names.set(value, path);
  values.set(path, value);
}

export function nameOf(value: unknown): string | undefined {
  return names.get(value);
}

export function named(path: string): unknown {
  return values.get(path);
}

/** Something that stands for a thing in the server, and that a reload makes anew from its key. */
export abstract class Handle {
  /** @internal The name of the function that makes this handle, and that function's arguments. */
  abstract $key(): [string, ...unknown[]];
}
