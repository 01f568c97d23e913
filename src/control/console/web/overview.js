// The shards' load, and what is wrong with the server.

/** @typedef {{ busy: number, players: number, rooms: number, seats: number, late_ms: number, bytes_out: number }} Load */
/** @typedef {{ second: number, shards: Load[] }} Sample */
/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} io
 * @property {number[]} silent_s
 * @property {number} second
 * @property {Sample[]} samples
 * @property {number | null} draining_s
 * @property {'sound' | 'short_of_space' | 'failing'} store
 * @property {number} webhook_lag_s
 * @property {Cluster | null} cluster
 * @property {{ what: string, reason: string, count: number }[]} faults
 */

/** With all the samples so far. @type {Status | undefined} */
let latest;

async function readStatus() {
  const known = latest;
  /** @type {Status} */
  const status = await get(`console/status?second=${known?.second ?? 0}`);
  // A server that has restarted counts from the beginning.
  const hasRestarted = status.second < (known?.second ?? 0);
  latest = hasRestarted
    ? undefined
    : { ...status, samples: [...(known?.samples ?? []), ...status.samples].slice(-600) };
  return status;
}

/** @param {Status} status */
function troubles(status) {
  const recent = latest?.samples.slice(-5) ?? [];
  const isLate = recent.length === 5 && recent.every((sample) => sample.shards.some((shard) => shard.late_ms > 10));
  return [
    status.store === 'failing' && 'The store is failing. Results wait in memory, and new rooms are refused.',
    status.store === 'short_of_space' && 'The data disk is nearly full. New rooms are refused.',
    status.draining_s !== null && `The server is draining. Rooms have ${clock(status.draining_s)} left.`,
    status.webhook_lag_s >= 60 && `The webhook is ${clock(status.webhook_lag_s)} behind.`,
    ...status.silent_s.map((silent, shard) => silent >= 3 && `Shard ${shard} has hung for ${clock(silent)}.`),
    ...(status.cluster ? clusterTroubles(status.cluster) : []),
    isLate && 'Ticks are over 10 ms late.',
  ].filter((trouble) => trouble !== false);
}

/** @type {[string, (load: Load) => number, number, (value: number) => string][]} */
const CHARTS = [
  ['Load', (load) => load.busy, 0.1, percent],
  ['Ticks late, p99', (load) => load.late_ms, 2, (value) => `${count(value)} ms`],
  ['Players and seats', (load) => load.players + load.seats, 10, count],
  ['Sent', (load) => load.bytes_out / 125_000, 1, (value) => `${count(value)} Mbit/s`],
];

/** @returns {Page} */
function overviewPage() {
  const [hosts, tiles, tables] = [h('div'), h('div', { class: 'tiles' }), h('div', { class: 'charts' })];
  const canvases = CHARTS.map(([title]) => h('canvas', { class: 'chart', role: 'img', 'aria-label': title }));
  const charts = h('div', { class: 'charts' }, ...CHARTS.map(([title], index) => card(title, canvases[index])));

  async function refresh() {
    const shards = latest?.samples.at(-1)?.shards;
    if (!latest || !shards) return;
    const { samples, faults, version, io, cluster } = latest;
    fill(hosts, cluster && hostsCard(cluster));
    /** @param {keyof Load} key */
    const sum = (key) => shards.reduce((total, shard) => total + shard[key], 0);
    const [busiest, late] = [Math.max(...shards.map((it) => it.busy)), Math.max(...shards.map((it) => it.late_ms))];
    const headlines = {
      'Players in scenes': count(sum('players')),
      Rooms: count(sum('rooms')),
      Seats: count(sum('seats')),
      'Busiest shard': graded(percent(busiest), busiest, 0.7, 0.9),
      'Ticks late, p99': graded(`${late} ms`, late, 5, 15),
      Sent: bitRate(sum('bytes_out')),
    };
    fill(tiles, ...Object.entries(headlines).map(([title, value]) => card(title, h('strong', {}, value))));
    for (const [index, [, read, least, format]] of CHARTS.entries()) {
      const series = shards.map((_, shard) => samples.map((sample) => read(sample.shards[shard])));
      drawChart(canvases[index], series, least, format);
    }

    const shardRows = shards.map((shard, index) => {
      const name = h('span', {}, `● ${index}`);
      name.style.color = shardColour(index);
      const late = graded(`${shard.late_ms} ms`, shard.late_ms, 5, 15);
      return [name, gauge(shard.busy, percent(shard.busy)), count(shard.players), count(shard.rooms), late];
    });
    const faultRows = faults.map((it) => [
      it.what.replaceAll('_', ' '),
      it.reason.replaceAll('_', ' '),
      count(it.count),
    ]);
    fill(
      tables,
      card(`Shards · ${io} · version ${version}`, table(['Shard', 'Load', 'Players', 'Rooms', 'Late'], shardRows, '')),
      card('Faults since the start', table(['What', 'Reason', 'Count'], faultRows, 'None.')),
    );
  }
  return { parts: [hosts, tiles, charts, tables], refresh, periodMs: 250 };
}
