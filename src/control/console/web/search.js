// What the search box finds: players by id, number or name, their bars, and a room by id or key.

/** @typedef {{ zone: number, player: string, name: string, place: Instance | null, rooms: string[] }} Found */

const PLAYER_ID_BYTES = 128;

/** @param {string} text */
function canBePlayerId(text) {
  return new TextEncoder().encode(text).length <= PLAYER_ID_BYTES;
}

/** Whether it can be a room's id or a player's number. @param {string} text */
function isNumber(text) {
  return /^\d{1,20}$/.test(text) && BigInt(text) < 2n ** 64n;
}

/** @param {{ players: Found[], has_more: boolean }} found */
function foundPlayers({ players, has_more }) {
  players.sort((a, b) => a.zone - b.zone || a.player.localeCompare(b.player, 'en', { numeric: true }));
  const rows = players.map(({ zone, player, name, place, rooms }) => [
    playerLink(zone, player),
    name,
    zone,
    place && placeLink(place, player),
    roomLinks(rooms),
  ]);
  const nobody = 'Nobody who is logged in or has a seat has this id, or this in the name on its ticket.';
  const cut = `More players match than these ${count(rows.length)}. Type more of the name, or the id.`;
  return card(
    'Players',
    has_more && h('p', { class: 'cut' }, cut),
    table(['Player', 'Name', 'Zone', 'Where', 'Rooms'], rows, nobody),
  );
}

/** The same id is another player in each zone, and an offline one is in no list, so the zone has to be named. @param {string} player */
function zoneChoice(player) {
  const zone = h('input', { type: 'number', min: 0, max: 2 ** 32 - 1, required: '', 'aria-label': 'Zone' });
  const form = h('form', { class: 'action compact' }, `Player ${player} of zone`, zone, h('button', {}, 'Open'));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = `#/${playerRoute(zone.valueAsNumber, player)}`;
  };
  return card('In any zone', h('p', {}, 'Name its zone to open a player who is offline, as to bar it.'), form);
}

/** @param {string} text @returns {Page} */
function searchPage(text) {
  const [rooms, owner, players, bars] = [h('div'), h('div'), h('div'), h('div')];
  const query = encodeURIComponent(text);

  async function findRoom() {
    if (isNumber(text) && (await getIfThere(`v1/rooms/${text}`))) return location.replace(`#/room/${text}`);
    /** @type {RoomSummary | null} */
    const room = await get(`console/rooms?key=${query}`);
    fill(rooms, room && card('The room with this key', roomsTable([room], room.ended_at !== null)));
  }
  /** Other players can report only a number, and a bar needs the id. */
  async function findOwnerOfNumber() {
    /** @type {{ player: string } | null} */
    const found = isNumber(text) ? await getIfThere(`v1/accounts/${text}`) : null;
    if (!found || found.player === text) return;
    fill(owner, card('The player with this number', link(`find/${encodeURIComponent(found.player)}`, found.player)));
  }
  async function findPlayers() {
    fill(players, foundPlayers(await get(`console/players?text=${query}`)));
  }
  async function findBars() {
    /** @type {Bars | false} */
    const found = canBePlayerId(text) && (await get(`console/bars?player=${query}`));
    fill(bars, found && found.bars.length > 0 && card('Bars', ...barsTable(found)));
  }
  // Each fills its own part, so that players are found while the store fails.
  const refresh = async () => void (await Promise.all([findRoom(), findOwnerOfNumber(), findPlayers(), findBars()]));
  const choice = canBePlayerId(text) ? [zoneChoice(text)] : [];
  const parts = [h('h1', {}, `Search: ${text}`), rooms, owner, players, bars, ...choice];
  return { parts, refresh, periodMs: 5000 };
}
