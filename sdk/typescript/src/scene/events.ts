// What a scene tells a game, in the order in which the server sent it.
import type {
  Casting,
  Grid,
  Invitation,
  Message,
  Placed,
  Radius,
  SeatNotice,
  Vector,
} from '../generated/tickshard/v1/stream.js';
import type { Walls } from '../walls.js';
import type { Reason, Refusal } from '../wire/names.js';
import type { Entry } from './lobby.js';
import type { Audience, Character, Team } from './types.js';

type Interest = { type: 'whole' } | ({ type: 'grid' } & Grid) | ({ type: 'radius' } & Radius);

export interface SceneEvents {
  /** A login, a resume or a transfer has put the player into an instance. All who were in view have `left`. */
  placed: Pick<Placed, 'zone' | 'player' | 'scene' | 'line' | 'instance' | 'map' | 'facing'> & {
    position: Vector;
    /** How the scene decides who sees whom. */
    interest: Interest;
    /** After a resume: why the earlier stream was lost. */
    resumed: Reason | undefined;
  };
  /** The player was moved within its instance. Its view goes on. */
  jumped: { position: Vector; facing: number };
  /** Everyone in view has appeared, after the latest `placed` or `jumped`. */
  arrived: undefined;
  /** The walls of the scene are there, or a door in them has been shut or opened. It needs `wantWalls`. */
  walls: Walls;
  /** The transfer that was asked for goes ahead after this long, unless the player moves. */
  casting: Casting;
  /** The transfer that was asked for will not happen. */
  transferRefused: Refusal;
  /** The player has a seat in a room. It comes again at each login and resume while the room lasts. */
  seated: SeatNotice;
  /**
   * The player has joined or left a team, or its team has another leader, other members or a new code. After a login it
   * comes only if the player is in a team.
   */
  teamChanged: { team: Team | undefined };
  /** A player asks this one into its team. To accept, pass the code to `joinTeam`. Only a signed `name` is given. */
  invited: Invitation;
  /** The player's search for a seat has begun, changed or ended, or has waited for another 5 s. */
  entryChanged: { entry: Entry };
  /** The stream is lost, and the client is trying to resume. `placed` or `closed` follows. */
  dropped: Refusal;
  /** The client is moving to another server, which has or takes over its zone. `placed` or `closed` follows. */
  redirected: { address: string };
  /** It `entered` the scene, or else walked into view. `tick` is the scene's, at 30 Hz. */
  appeared: { who: Character; entered: boolean; tick: number };
  moved: { who: Character; tick: number };
  /** It `exited` the scene, or else is only out of view. */
  left: { who: Character; exited: boolean };
  profileChanged: { who: Character };
  /** A game-defined message. The server stamped its sender, and there is none for the backend and the rules. */
  message: Pick<Message, 'sender' | 'kind' | 'data'>;
  /**
   * A message of this client's was never confirmed: its player left first, or this login has ended or is being
   * redirected. It may have arrived all the same, if only the confirmation was lost.
   */
  undelivered: { kind: number; data: Uint8Array; to: Audience };
  /** A report was refused, and this is where the player really is. */
  corrected: { reason: Reason; position: Vector; facing: number };
  /** A profile or a message was refused. */
  refused: Refusal;
  /** The last event, also for a login that is refused. */
  closed: Refusal;
  /** A listener or `load` threw, or the server's bytes made no sense. With no listener it is logged. */
  error: Error;
}
