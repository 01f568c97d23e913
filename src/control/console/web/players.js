// One player: where it is, and moving, kicking or barring it.

/** @param {number} zone @param {string} player */
function playerRoute(zone, player) {
  return `player/${zone}/${encodeURIComponent(player)}`;
}

/** @param {number} zone @param {string} player */
function playerLink(zone, player) {
  return link(playerRoute(zone, player), player);
}

/** The map of an instance, with this player chosen. @param {string} instance @param {string} player */
function viewRoute(instance, player) {
  return `scene/${instance}/${encodeURIComponent(player)}`;
}

/** @param {Instance} place @param {string} player */
function placeLink({ instance, scene, line }, player) {
  return link(viewRoute(instance, player), `scene ${scene}${line ? `, line ${line}` : ''}`);
}

/** @param {string[]} rooms */
function roomLinks(rooms) {
  return rooms.length > 0 && h('span', {}, ...rooms.flatMap((room) => [link(`room/${room}`, room), ' ']));
}

/** @typedef {Instance & { number: string, name: string, position: number[], dropped: boolean, team: string | null, seats: { room: string }[] }} Visit */

const BAR_LENGTHS = { '10 min': 600, '1 day': 86_400, '30 days': 2_592_000 };

/** What is true of a player who is in a scene. @param {Visit} visit @param {string} player */
function visitFacts(visit, player) {
  return {
    Number: visit.number !== player && visit.number,
    State: visit.dropped ? pill('dropped', 'warn') : pill('online', 'good'),
    Where: placeLink(visit, player),
    Position: visit.position.map((at) => at.toFixed(1)).join(', '),
    Team: visit.team,
    Rooms: roomLinks(visit.seats.map((seat) => seat.room)),
  };
}

/** @param {string} zone @param {string} player @returns {Page} */
function playerPanel(zone, player) {
  // A browser resolves these in a path even if they are encoded, so a request would go to another route.
  if (player === '.' || player === '..') {
    const why = `A browser cannot put the id "${player}" into a path. Call the API with another client.`;
    return { parts: [card('', h('p', {}, why))], refresh: async () => {} };
  }
  const encoded = encodeURIComponent(player);
  const [path, who] = [`v1/players/${zone}/${encoded}`, `player ${player} of zone ${zone}`];
  const [about, note] = [h('div'), h('output')];
  /** Whether it has a stream or a seat that a kick would close. */
  let isPresent = false;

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
  const kick = action(
    note,
    async ({ detail }) => {
      if (!confirm(`Kick ${who}?`)) return '';
      await request('POST', `${path}/kick`, { detail: detail || undefined });
      return `Kicked ${who}. It can come straight back.`;
    },
    h('input', { name: 'detail', placeholder: 'Reason', 'aria-label': 'Reason' }),
    h('button', { class: 'danger' }, 'Kick'),
  );
  const lengths = Object.entries(BAR_LENGTHS).map(([text, value]) => h('option', { value }, text));
  const bar = action(
    note,
    async ({ seconds }) => {
      if (!confirm(`${isPresent ? 'Kick and bar' : 'Bar'} ${who}?`)) return '';
      const detail = (isPresent && new FormData(kick).get('detail')) || undefined;
      await request('POST', `${path}/kick`, { detail, bar_s: Number(seconds) });
      return `Barred ${who}.`;
    },
    h('select', { name: 'seconds', 'aria-label': 'Length of the bar' }, ...lengths),
    h('button', { class: 'danger' }, 'Bar'),
  );
  const lift = action(note, () => liftBar(zone, player), h('button', {}, 'Lift the bar'));
  move.hidden = kick.hidden = lift.hidden = true;

  /** @param {string} name @param {Record<string, Child>} details */
  function tell(name, details) {
    fill(about, h('h3', {}, name || `Player ${player}`), facts({ Id: `${player} in zone ${zone}`, ...details }));
  }

  async function refresh() {
    if (!scenes.firstChild) {
      /** @type {{ id: number, zone: number | null, name: string }[]} */
      const rows = await get('console/scenes');
      const usable = rows.filter((row) => row.zone === null || String(row.zone) === zone);
      fill(scenes, ...usable.map(({ id, name }) => h('option', { value: id }, name)));
    }
    /** @type {Visit | null} */
    const visit = await getIfThere(path);
    // A bar closes a player's stream, so only one who is in no scene can have one.
    /** @type {[string[], Bars | null]} */
    const [rooms, barred] = visit
      ? [[], null]
      : await Promise.all([
          get(`console/players/${zone}/${encoded}/rooms`),
          get(`console/bars?zone=${zone}&player=${encoded}`),
        ]);
    const until = barred?.bars[0]?.until;
    isPresent = !!visit || rooms.length > 0;
    [move.hidden, kick.hidden, lift.hidden] = [!visit, !isPresent, !until];
    if (visit) return tell(visit.name, visitFacts(visit, player));
    tell('', {
      State: rooms.length > 0 ? pill('has a seat, and is in no scene', 'good') : pill('offline', 'faint'),
      Rooms: roomLinks(rooms),
      Bar: until ? h('span', { class: 'bad' }, `until ${moment(until)}`) : 'none',
    });
  }
  return { parts: [card('', about, move, kick, bar, lift, note)], refresh };
}

/** @param {string} zone @param {string} player @returns {Page} */
function playerPage(zone, player) {
  const { parts, refresh } = playerPanel(zone, player);
  return { parts: [h('div', { class: 'charts' }, ...parts, h('div'))], refresh };
}
