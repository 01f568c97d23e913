// Plays one seat of a lockstep room. The whole game is a hash of its frames. Each SDK has the same, so they can all play one room.

import { type Frame, LockstepClient } from '@tickshard/client';

const LAST_INPUT = 60;
const LAST_FRAME = 120;

/** FNV-1a. */
function run(hash: bigint, frame: Frame): bigint {
  const word = (value: number): number[] => [0, 8, 16, 24].map((shift) => (value >>> shift) & 255);
  const inputs = frame.inputs.flatMap((input) => [input.sender, ...word(input.kind), ...input.data]);
  const bytes = [...word(frame.index), ...word(frame.seed), ...inputs];
  return bytes.reduce((sum, byte) => BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n), hash);
}

export function battle(token: string): Promise<string> {
  const room = LockstepClient.join(token);
  const encoder = new TextEncoder();
  let hash = 0xcbf29ce484222325n;
  let inputs = 0;
  let outcome: string | undefined;
  room.on('joined', () => room.ready(encoder.encode('TypeScript')));

  const loop = setInterval(() => {
    for (const frame of room.frames()) {
      hash = run(hash, frame);
      inputs += frame.inputs.length;
      const hex = hash.toString(16).padStart(16, '0');
      if (frame.checked) room.reportChecksum(hash);
      if (frame.index <= LAST_INPUT) room.sendInput(1, Uint8Array.of(frame.index));
      if (frame.index === LAST_FRAME) room.reportEnd(encoder.encode(hex));
      const last = frame.events.at(-1);
      if (last?.type === 'verdict') {
        outcome = `frames=${frame.index} hash=${hex} inputs=${inputs} verdict=${last.agreement}`;
      }
    }
  }, 5);

  return new Promise((resolve, reject) => {
    room.on('ended', ({ detail }) => {
      clearInterval(loop);
      if (outcome) resolve(outcome);
      else reject(new Error(detail));
    });
  });
}
