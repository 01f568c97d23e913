// Rooms: those that are open with how each seat is doing, and those that have ended with their results and replays.

/** @typedef {{ id: string, key: string | null, type: string, version: string | null, state: string, created_at: string, ended_at: string | null, reason: string | null }} RoomSummary */
/** @typedef {{ presence: string | null, ready: boolean, lag_ms: number, round_trip_ms: number | null, loss: number | null, host: number | null, desynced: boolean }} LiveSeat */
/** @typedef {RoomSummary & { seats: { zone: number, player: string, side: number }[], result: Result | null }} Room */

/** @type {Record<string, Tone>} */
const TONES = {
  running: 'good',
  finished: 'good',
  online: 'good',
  ready: 'good',
  away: 'warn',
  dropped: 'warn',
  majority: 'warn',
  unconfirmed: 'warn',
  aborted: 'bad',
  offline: 'bad',
  disputed: 'bad',
};

/** @param {string} word */
function statePill(word) {
  return pill(word, TONES[word] ?? 'faint');
}

/** @param {RoomSummary[]} rooms @param {boolean} haveEnded */
function roomsTable(rooms, haveEnded) {
  const rows = rooms.map((room) => [
    link(`room/${room.id}`, room.id),
    room.key,
    room.type,
    statePill(room.state),
    moment(room.created_at),
    clock(Math.max(0, (room.ended_at ? Date.parse(room.ended_at) : Date.now()) - Date.parse(room.created_at)) / 1000),
    room.state === 'aborted' && room.reason?.replaceAll('_', ' '),
  ]);
  const heads = ['Room', 'Key', 'Type', 'State', 'Created', haveEnded ? 'Lasted' : 'Age', haveEnded ? 'Why' : ''];
  return table(heads, rows, haveEnded ? 'No room has ended.' : 'No room is open.');
}

/** @param {'rooms' | 'results'} section @param {string | undefined} after @returns {Page} */
function roomsPage(section, after) {
  const [list, hasEnded] = [card(''), section === 'results'];
  async function refresh() {
    /** @type {{ rooms: RoomSummary[], next: string | null }} */
    const { rooms, next } = await get(
      `v1/rooms?order=newest&state=${hasEnded ? 'ended' : 'open'}${after ? `&after=${after}` : ''}`,
    );
    fill(list, roomsTable(rooms, hasEnded), next && link(`${section}/${next}`, 'Older'));
  }
  return { parts: [h('h1', {}, hasEnded ? 'Results' : 'Open rooms'), list], refresh, periodMs: 2000 };
}

/** @param {LiveSeat} seat @param {boolean} hasStarted */
function liveCells({ presence, ready, lag_ms, round_trip_ms, loss, host, desynced }, hasStarted) {
  const isAbsent = presence !== null && presence !== 'online';
  return [
    statePill(presence ?? (ready ? 'ready' : round_trip_ms === null ? 'absent' : 'loading')),
    hasStarted && graded(`${count(lag_ms)} ms`, lag_ms, 500, 2000),
    round_trip_ms !== null && graded(`${round_trip_ms} ms`, round_trip_ms, 200, 400),
    loss !== null && graded(percent(loss), loss, 0.05, 0.2),
    host !== null ? pill(`hosted by seat ${host}`, 'warn') : isAbsent && 'no host',
    desynced && pill('desynced', 'bad'),
  ];
}

/** @param {string} id */
async function downloadReplay(id) {
  const response = await request('GET', `v1/rooms/${id}/replay`);
  const href = URL.createObjectURL(await response.blob().catch(throwUnanswered));
  h('a', { href, download: `${id}.replay` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Check it with: tickshard replay ${id}.replay`;
}

/** @param {string} id @returns {Page} */
function roomPage(id) {
  const [about, seats, note] = [h('div'), card('Seats'), h('output')];
  const download = action(note, () => downloadReplay(id), h('button', {}, 'Download the replay'));
  const cancel = action(
    note,
    async ({ detail }) => {
      if (!confirm(`Cancel room ${id}?`)) return '';
      const response = await request('DELETE', `v1/rooms/${id}`, { detail: detail || undefined });
      /** @type {Room} */
      const { reason } = await response.json().catch(throwUnanswered);
      return reason === 'cancelled' ? 'It is cancelled.' : 'It ended before it could be cancelled.';
    },
    h('input', { name: 'detail', placeholder: 'Reason', 'aria-label': 'Reason' }),
    h('button', { class: 'danger' }, 'Cancel the room'),
  );

  async function refresh() {
    /** @type {Room} */
    const { result, ...room } = await get(`v1/rooms/${id}`);
    /** @type {{ frames: number, seats: LiveSeat[] } | null} */
    const live = result ? null : await getIfThere(`console/rooms/${id}`);
    if (result) cancel.remove();
    const sides = room.seats.map((seat) => seat.side);
    fill(
      about,
      facts({
        State: statePill(room.state),
        Type: room.type,
        Key: room.key,
        Version: room.version,
        Created: moment(room.created_at),
        Ended: moment(room.ended_at),
        Frames: count((result ?? live)?.frames ?? 0),
        ...(result && resultFacts(result, sides)),
      }),
    );
    const rows = room.seats.map(({ zone, player, side }, seat) => [
      seat,
      link(`player/${zone}/${player}`, player),
      zone,
      side,
      ...(result ? resultCells(result, seat) : live ? liveCells(live.seats[seat], live.frames > 0) : []),
    ]);
    const heads = result ? ['Away', 'Exit', 'Report', 'Reported at', ''] : ['Lag', 'Round trip', 'Loss', 'AI', ''];
    fill(seats, h('h2', {}, 'Seats'), table(['Seat', 'Player', 'Zone', 'Side', 'Presence', ...heads], rows, ''));
  }
  const side = h('div', { class: 'stack' }, card('', about, download, cancel, note));
  return { parts: [h('h1', {}, `Room ${id}`), h('div', { class: 'split' }, seats, side)], refresh };
}
