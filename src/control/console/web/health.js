// The server's status, and the banner that says what is wrong with it.

/** @typedef {{ busy: number, players: number, rooms: number, seats: number, late_ms: number, bytes_out: number }} Load */
/** @typedef {{ second: number, shards: Load[] }} Sample */
/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} io
 * @property {number[]} silent_s
 * @property {string} process
 * @property {number} second
 * @property {Sample[]} samples
 * @property {number | null} draining_s
 * @property {'sound' | 'short_of_space' | 'failing' | 'damaged'} store
 * @property {Cluster | null} cluster
 * @property {{ what: string, reason: string, count: number }[]} faults
 */

/** With all the samples so far. @type {Status | undefined} */
let latest;

/** What the last read of the store gave, and since when the next has been under way. */
const storeRead = { hasFailed: false, webhookLagS: 0, sinceMs: Infinity };

/** The status does not wait for this, so that a store that hangs is not taken for a server that does. */
async function readStore() {
  if (storeRead.sinceMs < Infinity) return;
  storeRead.sinceMs = performance.now();
  try {
    storeRead.webhookLagS = (await get('console/webhook')).lag_s;
    storeRead.hasFailed = false;
  } catch (error) {
    storeRead.hasFailed = error instanceof Refusal;
  }
  storeRead.sinceMs = Infinity;
}

async function readStatus() {
  const known = latest;
  /** @type {Status} */
  const status = await get(`console/status?second=${known?.second ?? 0}&process=${known?.process ?? 0}`);
  // A server that has restarted, or another host behind the same address, has a past and shards of its own.
  const earlier = known?.process === status.process ? known.samples : [];
  latest = { ...status, samples: [...earlier, ...status.samples].slice(-600) };
  void readStore();
}

/** @param {Status} status */
function troubles(status) {
  const recent = status.samples.slice(-5);
  const isLate = recent.length === 5 && recent.every((sample) => sample.shards.some((shard) => shard.late_ms > 10));
  const { hasFailed, webhookLagS, sinceMs } = storeRead;
  return [
    (hasFailed || performance.now() - sinceMs > PATIENCE_MS) && 'The store cannot be read.',
    status.store === 'damaged' && 'The store is damaged, and the server is not ready. The log has the error.',
    status.store === 'failing' && 'The store is failing. Results wait in memory, and new rooms are refused.',
    status.store === 'short_of_space' && 'The data disk is nearly full. New rooms are refused.',
    status.draining_s !== null && `The server is draining. Rooms have ${clock(status.draining_s)} left.`,
    webhookLagS >= 60 && `The webhook is ${clock(webhookLagS)} behind.`,
    ...status.silent_s.map((silent, shard) => silent >= 3 && `Shard ${shard} has hung for ${clock(silent)}.`),
    ...(status.cluster ? clusterTroubles(status.cluster) : []),
    isLate && 'Ticks are over 10 ms late.',
  ].filter((trouble) => trouble !== false);
}

/** @param {unknown} error Why the status could not be read, if so. */
function showHealth(error) {
  const alerts = error || !latest ? [explain(error) + (latest ? ' What is shown is old.' : '')] : troubles(latest);
  fill(one('#alerts'), ...alerts.map((alert) => h('p', {}, alert)));
  fill(one('#health'), alerts.length > 0 ? pill('needs attention', 'bad') : pill('healthy', 'good'));
  one('main').classList.toggle('stale', !!error);
}
