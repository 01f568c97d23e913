// The versions of the game's scripts that run on this host, and what each costs.

/**
 * @typedef {object} ScriptVersion
 * @property {string} name
 * @property {string} hash
 * @property {string} kind
 * @property {boolean} is_current
 * @property {number} running
 * @property {number} memory_bytes
 * @property {number} seconds
 * @property {number} failures
 * @property {string | null} first_failure
 */

/** @returns {Page} */
function scriptsPage() {
  const [list, failures] = [card(''), h('div', {})];
  /** The last answer, from which the share of a core is worked out. */
  let before = { at: 0, versions: /** @type {ScriptVersion[]} */ ([]) };

  async function refresh() {
    /** @type {ScriptVersion[]} */
    const versions = await get('console/scripts');
    const at = performance.now() / 1000;
    const rows = versions.map((version) => {
      const earlier = before.versions.find((other) => other.hash === version.hash);
      const share = earlier && Math.max(0, version.seconds - earlier.seconds) / (at - before.at);
      return [
        version.name,
        version.hash.slice(0, 12),
        version.kind,
        version.is_current ? pill('current', 'good') : pill('replaced', 'warn'),
        count(version.running),
        share !== undefined && `${(share * 100).toFixed(2)}%`,
        `${(version.memory_bytes / 2 ** 20).toFixed(1)} MiB`,
        version.failures > 0 && pill(count(version.failures), 'bad'),
      ];
    });
    before = { at, versions };
    const heads = ['Script', 'Version', 'Kind', 'State', 'Running', 'Of a core', 'Memory', 'Failures'];
    fill(list, table(heads, rows, 'The config names no script.'));
    const failed = versions.filter((version) => version.first_failure);
    fill(
      failures,
      ...failed.map(({ name, first_failure }) => card(`First failure of ${name}`, h('pre', {}, first_failure))),
    );
  }
  return { parts: [h('h1', {}, 'Scripts'), list, failures], refresh };
}
