// The demo's backend. As a studio's own would, it signs tickets, reads results from the server's API, and rewards them.
// It believes whoever says who it is, where yours would check an account.
import { createHmac, randomBytes } from 'node:crypto';

const ZONE = 1;
const GUILD = '1';
const LEVELS_A_MATCH = 5;
const TICKET_S = 60;
/** A server in development mode checks no signature. In production this is its `ticket_secret`. */
const SECRET = randomBytes(32);

export class Backend {
  #server;
  /** By player, the rooms that it has been rewarded for. */
  #rewarded = new Map();

  /** `server` has the game server's `listen` and `admin` addresses. */
  constructor(server) {
    this.#server = server;
  }

  logIn(player) {
    const progress = this.#progressOf(player);
    const exp = Math.floor(Date.now() / 1000) + TICKET_S;
    const ticket = sign({ sub: player, zone: ZONE, exp, ...rightsOf(progress) });
    return { url: `ws://${this.#server.listen}`, ticket, progress };
  }

  /** What came of a room for a player. The first call after the room's end gives the reward. */
  async settle(player, id) {
    const room = await this.#call('GET', `rooms/${id}`);
    // A player who left and came back as a newcomer can have had more than one seat.
    const own = room?.seats.flatMap((seat, index) => (seat.player === player ? [index] : [])) ?? [];
    if (!own.length) return { state: 'unknown' };
    if (!room.result) return { state: 'open' };
    const { verdict, detail, seats } = room.result;
    if (!verdict) return { state: 'aborted', detail };

    const keptSeat = own.find((seat) => !seats[seat].exit || seats[seat].exit.how === 'dropped');
    if (keptSeat !== undefined) this.#rewarded.set(player, new Set(this.#rewarded.get(player)).add(id));
    const progress = this.#progressOf(player);
    // The player's ticket is older than the reward.
    await this.#call('PATCH', `players/${ZONE}/${player}/profile`, rightsOf(progress));
    const { captures } = JSON.parse(atob(verdict.result));
    return { state: 'finished', captures, side: room.seats[keptSeat ?? own[0]].side % 2, progress };
  }

  #progressOf(player) {
    const matches = this.#rewarded.get(player)?.size ?? 0;
    return { level: 1 + matches * LEVELS_A_MATCH, inGuild: matches > 0 };
  }

  /** Gives nothing for a room that does not exist, or a player who is not logged in. */
  async #call(method, path, body) {
    const response = await fetch(`http://${this.#server.admin}/v1/${path}`, { method, body: JSON.stringify(body) });
    if (response.status === 204 || response.status === 404) return undefined;
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.detail);
    return answer;
  }
}

/** A ticket and a change of profile name these alike. */
function rightsOf({ level, inGuild }) {
  return { attrs: { level }, guild: inGuild ? GUILD : undefined };
}

function sign(claims) {
  const parts = [{ alg: 'HS256', typ: 'JWT' }, claims];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${createHmac('sha256', SECRET).update(signed).digest('base64url')}`;
}
