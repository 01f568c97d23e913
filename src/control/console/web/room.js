// One room: how each seat is doing while it is open, and then its result and its replay.

/** @typedef {{ zone: number, player: string, side: number, presence: string }} Seat */
/** @typedef {RoomSummary & { seats: Seat[], result: Result | null }} Room */
/** @typedef {{ presence: string | null, ready: boolean, lag_ms: number, round_trip_ms: number | null, loss: number | null, host: number | null, desynced: boolean }} LiveSeat */
/** @typedef {{ frames: number, pause: { paused: boolean, left_s: number } | null, seats: LiveSeat[] }} LiveRoom */

const PLAYER_HEADS = ['Seat', 'Player', 'Zone', 'Side', 'Presence'];
const LIVE_HEADS = [...PLAYER_HEADS, 'Lag', 'Round trip', 'Loss', 'AI', ''];
const RESULT_HEADS = [...PLAYER_HEADS, 'Away', 'Exit', 'Report', 'Reported at', ''];
/** A room that stays open can have had many thousands. */
const FORMER_PLAYERS_SHOWN = 100;

/** @param {number} number @param {Seat} seat */
function playerCells(number, { zone, player, side }) {
  return [number, playerLink(zone, player), zone, side];
}

/** @param {LiveSeat} seat @param {boolean} hasStarted */
function liveCells({ presence, ready, lag_ms, round_trip_ms, loss, host, desynced }, hasStarted) {
  const isAbsent = presence !== null && presence !== 'online' && presence !== 'joining';
  // A client that is not there is not behind.
  const hasLag = hasStarted && presence !== 'left' && (presence !== 'joining' || round_trip_ms !== null);
  return [
    statePill(presence ?? (ready ? 'ready' : round_trip_ms === null ? 'absent' : 'loading')),
    hasLag && graded(`${count(lag_ms)} ms`, lag_ms, 500, 2000),
    round_trip_ms !== null && graded(`${round_trip_ms} ms`, round_trip_ms, 200, 400),
    loss !== null && graded(percent(loss), loss, 0.05, 0.2),
    host !== null ? pill(`hosted by seat ${host}`, 'warn') : isAbsent && 'no host',
    desynced && pill('desynced', 'bad'),
  ];
}

/** @param {Room} room @param {LiveRoom | null} live */
function seatsCard({ seats, result }, live) {
  /** @param {Seat} seat @param {number} number */
  const stateCells = (seat, number) => {
    const [ended, now] = [result?.seats[number], live?.seats[number]];
    if (result && ended) return resultCells(ended, result.verdict, !!result.verdict?.dissenters.includes(number));
    // Only the store has a presence for the seats of a crashed room, and for a seat that was left before the start.
    if (!live || !now || (seat.presence === 'left' && now.presence === null)) return [statePill(seat.presence)];
    return liveCells(now, live.frames > 0);
  };
  const rows = seats.map((seat, number) => [...playerCells(number, seat), ...stateCells(seat, number)]);
  return card('Seats', table(result ? RESULT_HEADS : LIVE_HEADS, rows, 'Nobody has been given a seat.'));
}

/** @param {Result} result */
function formerPlayersCard({ former_seats: former = [], verdict }) {
  if (former.length === 0) return null;
  const shown = former.slice(-FORMER_PLAYERS_SHOWN);
  const rows = shown.map((seat) => [...playerCells(seat.seat, seat), ...resultCells(seat, verdict, false)]);
  const cut = `These are the last ${shown.length} of ${count(former.length)}.`;
  return card(
    'Former players',
    shown.length < former.length && h('p', { class: 'cut' }, cut),
    table(RESULT_HEADS, rows, ''),
  );
}

/** @param {string} id */
async function downloadReplay(id) {
  const response = await request('GET', `v1/rooms/${id}/replay`);
  const href = URL.createObjectURL(await response.blob().catch(throwUnanswered));
  h('a', { href, download: `${id}.replay` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Check it with: tickshard replay ${id}.replay`;
}

/** @param {string} id @param {HTMLElement} note */
function cancelAction(id, note) {
  return action(
    note,
    async ({ detail }) => {
      if (!confirm(`Cancel room ${id}?`)) return '';
      const response = await request('DELETE', `v1/rooms/${id}`, { detail: detail || undefined });
      /** @type {Room} */
      const { reason, result } = await response.json().catch(throwUnanswered);
      if (result?.cut_short_by === 'cancelled') return 'It is cancelled, and its rules gave a verdict.';
      return reason === 'cancelled' ? 'It is cancelled.' : 'It ended before it could be cancelled.';
    },
    h('input', { name: 'detail', placeholder: 'Reason', 'aria-label': 'Reason' }),
    h('button', { class: 'danger' }, 'Cancel the room'),
  );
}

/** @param {string} id @param {HTMLElement} note @param {boolean} pauses */
function pauseAction(id, note, pauses) {
  const send = async () => {
    await request(pauses ? 'POST' : 'DELETE', `v1/rooms/${id}/pause`);
    return pauses ? 'It is paused.' : 'It plays on.';
  };
  return action(note, send, h('button', {}, pauses ? 'Pause the room' : 'Resume the room'));
}

/**
 * The request names the player too, since the seat may have gone to a newcomer since the page was drawn.
 * @param {string} id
 * @param {HTMLElement} note
 * @param {HTMLSelectElement} holders
 */
function freeSeatAction(id, note, holders) {
  const send = async (/** @type {Record<string, string>} */ { holder }) => {
    const [seat, zone, player] = holder.split('/').map(decodeURIComponent);
    if (!confirm(`Take seat ${seat} from player ${player} for good?`)) return '';
    await request('DELETE', `v1/rooms/${id}/seats/${seat}`, { zone: Number(zone), player });
    return `Player ${player} no longer has seat ${seat}.`;
  };
  return action(note, send, holders, h('button', { class: 'danger' }, 'Free the seat'));
}

/** @param {Seat[]} seats */
function holderOptions(seats) {
  return seats.flatMap(({ zone, player, presence }, seat) => {
    const value = `${seat}/${zone}/${encodeURIComponent(player)}`;
    return presence === 'left' ? [] : [h('option', { value }, `Seat ${seat}: ${player}`)];
  });
}

/** @param {string} id @returns {Page} */
function roomPage(id) {
  const [about, details, note] = [h('div'), h('div', { class: 'stack' }), h('output')];
  const holders = h('select', { name: 'holder', 'aria-label': 'Seat' });
  const download = action(note, () => downloadReplay(id), h('button', {}, 'Download the replay'));
  const [pause, resume] = [true, false].map((pauses) => pauseAction(id, note, pauses));
  const [free, cancel] = [freeSeatAction(id, note, holders), cancelAction(id, note)];
  for (const form of [pause, resume, free]) form.hidden = true;

  async function refresh() {
    /** @type {Room} */
    const room = await get(`v1/rooms/${id}`);
    const { result } = room;
    /** @type {LiveRoom | null} */
    const live = result ? null : await getIfThere(`console/rooms/${id}`);
    const pauses = room.state === 'running' ? live?.pause : null;
    const sides = room.seats.map((seat) => seat.side);
    fill(
      about,
      facts({
        State: statePill(pauses?.paused ? 'paused' : room.state),
        Type: room.type,
        Key: room.key,
        Version: room.version,
        Created: moment(room.created_at),
        Ended: moment(room.ended_at),
        Frames: count((result ?? live)?.frames ?? 0),
        'Pause left': pauses && clock(pauses.left_s),
        ...(result && resultFacts(result, sides)),
      }),
    );
    fill(details, seatsCard(room, live), result && formerPlayersCard(result), result && dataCard(result));
    fill(holders, ...holderOptions(room.seats));
    pause.hidden = !pauses || pauses.paused;
    resume.hidden = !pauses?.paused;
    free.hidden = !live || holders.length === 0;
    cancel.hidden = !!result;
  }
  const side = h('div', { class: 'stack' }, card('', about, download, pause, resume, free, cancel, note));
  return { parts: [h('h1', {}, `Room ${id}`), h('div', { class: 'split' }, details, side)], refresh };
}
