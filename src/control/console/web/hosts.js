// The hosts of a cluster.

/**
 * @typedef {object} Host
 * @property {number} id
 * @property {string} address
 * @property {string} version
 * @property {'serving' | 'draining' | 'silent'} state
 * @property {number} shards
 * @property {number} load
 * @property {number} zones
 * @property {number} players
 * @property {number} rooms
 */
/** @typedef {{ host: number, is_cut_off: boolean, hosts: Host[] }} Cluster */

/** @type {Record<Host['state'], Tone>} */
const HOST_TONES = { serving: 'good', draining: 'warn', silent: 'bad' };

/** @param {Cluster} cluster */
function hostsCard({ host, hosts }) {
  const rows = hosts.map((it) => [
    it.id === host ? `${it.id} (this one)` : it.id,
    it.address,
    pill(it.state, HOST_TONES[it.state]),
    gauge(it.load, percent(it.load)),
    ...[it.shards, it.zones, it.players, it.rooms].map(count),
    it.version,
  ]);
  const heads = ['Host', 'Address', 'State', 'Load', 'Shards', 'Zones', 'Players', 'Rooms', 'Version'];
  return card('Hosts', table(heads, rows, ''), h('p', {}, `The figures below are those of host ${host} alone.`));
}

/** @param {Cluster} cluster */
function clusterTroubles({ is_cut_off, hosts }) {
  if (is_cut_off) return ['This host cannot reach the database. Rooms and scenes play on, and nothing new is placed.'];
  return hosts.filter((it) => it.state === 'silent').map((it) => `Host ${it.id} at ${it.address} is silent.`);
}
