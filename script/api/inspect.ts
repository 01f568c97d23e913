// Writes a value out for a person, as `console.log` does.

const MOST_ITEMS = 50;

export function inspect(value: unknown, depth = 4): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return `[function ${value.name}]`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Error) return `${value}\n${value.stack}`;

  const name = Object.getPrototypeOf(value)?.constructor?.name ?? 'Object';
  if (depth === 0) return `[${name}]`;
  const isList = Symbol.iterator in value && !(value instanceof Map) && !('next' in value);
  const entries = isList || value instanceof Map ? (value as Iterable<unknown>) : Object.entries(value);
  const parts: string[] = [];
  for (const entry of entries) {
    if (parts.length === MOST_ITEMS) {
      parts.push('...');
      break;
    }
    const [key, item] = isList ? [undefined, entry] : (entry as [unknown, unknown]);
    const label = isList ? '' : value instanceof Map ? `${inspect(key, depth - 1)} => ` : `${key}: `;
    parts.push(label + inspect(item, depth - 1));
  }
  const prefix = name === 'Object' || name === 'Array' ? '' : `${name} `;
  return isList ? `${prefix}[${parts.join(', ')}]` : `${prefix}{ ${parts.join(', ')} }`;
}
