// One frame of the game.
import { dungeonFrame } from './dungeon.ts';
import type { Session } from './session.ts';
import { element, setText } from './stage.ts';
import { townFrame } from './town.ts';

export function frame(session: Session, seconds: number): void {
  if (session.dungeon) dungeonFrame(session, session.dungeon);
  else townFrame(session, seconds);
  const code = session.dungeon?.roomField('code') ?? '';
  element('party').hidden = !code;
  setText('party-code', code);
  element('notice').hidden = performance.now() > session.notice.until;
  setText('notice', session.notice.text);
}
