// Who is barred, and until when.

/** @typedef {{ bars: { zone: number, player: string, until: string }[], has_more: boolean }} Bars */

/** @param {string} zone @param {string} player */
async function liftBar(zone, player) {
  await request('DELETE', `console/bars/${zone}/${encodeURIComponent(player)}`);
  return `Player ${player} of zone ${zone} is no longer barred.`;
}

/** @param {Bars} found */
function barsTable({ bars, has_more }) {
  const rows = bars.map(({ zone, player, until }) => [playerLink(zone, player), zone, moment(until)]);
  const cut = `Only the ${count(bars.length)} that end last are shown. Search for a player's id to find another.`;
  return [
    table(['Player', 'Zone', 'Barred until'], rows, 'Nobody is barred.'),
    has_more && h('p', { class: 'cut' }, cut),
  ];
}

/** @returns {Page} */
function barsPage() {
  const list = card('');
  const hint = h('p', {}, 'Open a player to lift its bar. To bar a player, search for its id.');
  const refresh = async () => fill(list, ...barsTable(await get('console/bars')));
  return { parts: [h('div', { class: 'title' }, h('h1', {}, 'Bars'), hint), list], refresh, periodMs: 2000 };
}
