// The lists of rooms: those that are open, and those that have ended.

/** @typedef {{ id: string, key: string | null, type: string, version: string | null, state: string, created_at: string, ended_at: string | null, reason: string | null }} RoomSummary */

/** @type {Record<string, Tone>} */
const TONES = {
  running: 'good',
  finished: 'good',
  online: 'good',
  ready: 'good',
  away: 'warn',
  dropped: 'warn',
  majority: 'warn',
  paused: 'warn',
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
