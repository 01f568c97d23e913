// The shards' load, and the faults.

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
