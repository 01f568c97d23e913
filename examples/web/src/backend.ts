// The page's calls to the demo's backend, which is scripts/backend.js.

/** What a player has earned. */
export interface Progress {
  level: number;
  inGuild: boolean;
}

/** By side. */
export type Captures = [number, number];

/** How a room has ended. It is `unknown` if the demo has been started anew since. */
export type Outcome =
  | { state: 'finished'; captures: Captures; side: number; progress: Progress }
  | { state: 'aborted'; detail: string }
  | { state: 'unknown' };

const RETRY_MS = 500;

export function logIn(player: bigint): Promise<{ url: string; ticket: string; progress: Progress }> {
  return call(`players/${player}/login`);
}

/** Waits for the room's end. The backend knows the result also when the player's link was down just then. */
export async function outcomeOf(player: bigint, room: string): Promise<Outcome> {
  for (;;) {
    const answer = await call<Outcome | { state: 'open' }>(`players/${player}/rooms/${room}`).catch(() => undefined);
    if (answer && answer.state !== 'open') return answer;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function call<Answer>(path: string): Promise<Answer> {
  const response = await fetch(path, { method: 'POST' });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
