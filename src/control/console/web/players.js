// Finding a player, and moving or kicking it.

/** @typedef {{ zone: number, player: string, name: string, place: Instance | null, rooms: string[] }} Found */

/** @param {Instance} place @param {string} player */
function placeLink({ instance, scene, line }, player) {
  return link(`scene/${instance}/${player}`, `scene ${scene}${line ? `, line ${line}` : ''}`);
}

/** @param {string[]} rooms */
function roomLinks(rooms) {
  return rooms.length > 0 && h('span', {}, ...rooms.flatMap((room) => [link(`room/${room}`, room), ' ']));
}

/** @param {string} text @returns {Page} */
function searchPage(text) {
  const list = card('');
  async function refresh() {
    if (/^\d{16,19}$/.test(text) && (await getIfThere(`v1/rooms/${text}`))) return location.replace(`#/room/${text}`);
    /** @type {Found[]} */
    const found = await get(`console/players?text=${encodeURIComponent(text)}`);
    found.sort((a, b) => a.zone - b.zone || a.player.localeCompare(b.player, 'en', { numeric: true }));
    const rows = found.map(({ zone, player, name, place, rooms }) => [
      link(`player/${zone}/${player}`, player),
      name,
      zone,
      place && placeLink(place, player),
      roomLinks(rooms),
    ]);
    const nobody = 'Nobody who is logged in or has a seat has this id, or this in the name on its ticket.';
    const barLink = rows.length === 0 && /^\d+$/.test(text) && link(`player/1/${text}`, `Bar player ${text} of zone 1`);
    fill(list, table(['Player', 'Name', 'Zone', 'Where', 'Rooms'], rows, nobody), barLink);
  }
  return { parts: [h('h1', {}, `Players: ${text}`), list], refresh, periodMs: 5000 };
}

/** @param {string} zone @param {string} player @returns {Page} */
function playerPanel(zone, player) {
  const [path, about, note] = [`v1/players/${zone}/${player}`, h('div'), h('output')];
  const scenes = h('select', { name: 'scene', 'aria-label': 'Scene' });
  const move = action(
    note,
    async ({ scene, line }) => {
      await request('POST', `${path}/transfer`, { scene: Number(scene), line: Number(line), force: true });
      return 'Moved.';
    },
    scenes,
    h('input', { name: 'line', type: 'number', min: 1, placeholder: 'Line', 'aria-label': 'Line' }),
    h('button', {}, 'Move'),
  );
  const bars = Object.entries({
    'No new bar': '',
    '10 min': 600,
    '1 day': 86_400,
    '30 days': 2_592_000,
    'Lift its bar': 0,
  });
  const kick = action(
    note,
    async ({ detail, bar }) => {
      if (!confirm(`Kick player ${player} of zone ${zone}?`)) return '';
      await request('POST', `${path}/kick`, { detail: detail || undefined, bar_s: bar ? Number(bar) : undefined });
      return 'Kicked.';
    },
    h('input', { name: 'detail', placeholder: 'Reason', 'aria-label': 'Reason' }),
    h('select', { name: 'bar', 'aria-label': 'Bar' }, ...bars.map(([text, value]) => h('option', { value }, text))),
    h('button', { class: 'danger' }, 'Kick'),
  );

  async function refresh() {
    if (!scenes.firstChild) {
      /** @type {{ id: number, zone: number | null, name: string }[]} */
      const rows = await get('console/scenes');
      const usable = rows.filter((row) => row.zone === null || String(row.zone) === zone);
      fill(scenes, ...usable.map(({ id, name }) => h('option', { value: id }, name)));
    }
    /** @type {Instance & { name: string, position: number[], dropped: boolean, team: string | null, seats: { room: string }[] } | null} */
    const found = await getIfThere(path);
    const state = !found
      ? pill('in no scene', 'faint')
      : found.dropped
        ? pill('dropped', 'warn')
        : pill('online', 'good');
    const details = found && {
      Where: placeLink(found, player),
      Position: found.position.map((at) => at.toFixed(1)).join(', '),
      Team: found.team,
      Rooms: roomLinks(found.seats.map((seat) => seat.room)),
    };
    fill(
      about,
      h('h3', {}, found?.name || `Player ${player}`),
      facts({ Id: `${player} in zone ${zone}`, State: state, ...details }),
    );
  }
  return { parts: [card('', about, move, kick, note)], refresh };
}

/** @param {string} zone @param {string} player @returns {Page} */
function playerPage(zone, player) {
  const { parts, refresh } = playerPanel(zone, player);
  return { parts: [h('div', { class: 'charts' }, ...parts, h('div'))], refresh };
}
