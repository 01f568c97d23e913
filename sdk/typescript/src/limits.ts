// The server's limits on what a game sends. They are checked here, where the mistake is made.
// `atMost` also bounds what the server sends.

export const INPUT_BYTES = 512;
export const PAYLOAD_BYTES = 4096;
export const PROFILE_BYTES = 1024;
export const VERSION_BYTES = 200;
export const PATH_POINTS = 32;
export const FACTS = 128;
export const REQUEST_BYTES = 2048;
export const OPEN_REQUESTS = 8;

export function atMost(what: string, size: number, limit: number): void {
  if (size > limit) throw new RangeError(`${what} is ${size}, and the limit is ${limit}`);
}
