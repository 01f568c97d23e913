// The vote to end a match early: its button, and who has voted.
import type { ArenaClient } from '@tickshard/client';
import { find, toast, write } from '../ui/page';
import type { Fighters } from './fighters';
import { EVENT, readWords } from './rules';

/** `give` is called when the player votes. */
export function followVote(client: ArenaClient, seats: number, fighters: Fighters, give: () => void): void {
  const button = find<HTMLButtonElement>('vote');
  const show = (needed: number, given: number) => {
    write(button, needed < 2 ? 'End the match' : given ? `Vote to end (${given} of ${needed})` : 'Vote to end');
    button.classList.toggle('urged', given > 0);
  };
  show(seats, 0);
  button.disabled = false;
  button.onclick = () => {
    button.disabled = true;
    give();
  };

  let known: number[] = [];
  client.on('game', ({ kind, data }) => {
    if (kind !== EVENT.votes) return;
    const [needed = 0, ...voters] = readWords(data);
    show(needed, voters.length);
    for (const voter of voters.filter((voter) => !known.includes(voter))) {
      if (voter === client.own?.id) button.disabled = true;
      else if (voters.length < needed) toast(`${fighters.get(voter).name} votes to end the match.`);
    }
    known = voters;
  });
}
