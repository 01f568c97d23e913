// The queues of matchmaking, and how each is doing.

/**
 * @typedef {object} Queue
 * @property {string} name
 * @property {string} room
 * @property {number} entries
 * @property {number} players
 * @property {number} matched
 * @property {number} cancelled
 * @property {number} expired
 * @property {number | null} typical_wait_ms
 * @property {number | null} typical_rating_gap
 */

/** @returns {Page} */
function queuesPage() {
  const list = card('');

  async function refresh() {
    /** @type {{queues: Queue[]}} */
    const { queues } = await get('v1/queues');
    const rows = queues.map((queue) => [
      queue.name,
      queue.room,
      count(queue.entries),
      count(queue.players),
      queue.typical_wait_ms !== null && `${(queue.typical_wait_ms / 1000).toFixed(1)} s`,
      queue.typical_rating_gap?.toFixed(1),
      count(queue.matched),
      count(queue.cancelled),
      count(queue.expired),
    ]);
    const waiting = ['Queue', 'Room type', 'Entries', 'Players', 'Time to match', 'Rating gap'];
    fill(list, table([...waiting, 'Matched', 'Cancelled', 'Expired'], rows, 'The config has no queue.'));
  }
  return { parts: [h('h1', {}, 'Queues'), list], refresh };
}
