// The open instances, and one of them with its map.

/** @typedef {Instance & { name: string, kind: string, shard: number, places: number, capacity: number, closing: boolean, guild?: string, team?: string, player?: string, key?: string }} Scene */

/** @param {Scene} scene */
function copyName({ line, guild, team, player, key }) {
  const [what, which] = Object.entries({ line, guild, team, player, key }).find(([, value]) => value) ?? [];
  return what && `${what} ${which}`;
}

/** @param {string | undefined} after @returns {Page} */
function scenesPage(after) {
  const list = card('');
  async function refresh() {
    /** @type {{ scenes: Scene[], next: string | null }} */
    const { scenes, next } = await get(`v1/scenes?limit=500&after=${after ?? 0}`);
    scenes.sort((a, b) => a.zone - b.zone || a.scene - b.scene || (a.line ?? 0) - (b.line ?? 0));
    const rows = scenes.map((scene) => [
      link(`scene/${scene.instance}`, scene.name),
      copyName(scene),
      scene.closing ? pill('closing', 'warn') : scene.kind,
      scene.zone,
      scene.shard,
      gauge(scene.places / scene.capacity, `${count(scene.places)} of ${count(scene.capacity)}`),
    ]);
    const heads = ['Scene', 'Copy', 'Kind', 'Zone', 'Shard', 'Places'];
    fill(list, table(heads, rows, 'No scene is open.'), next && link(`scenes/${next}`, 'More'));
  }
  return { parts: [h('h1', {}, 'Scenes'), list], refresh };
}

/** @param {SceneMap['interest']} interest */
function describeInterest({ cell_size, radius, view_cap }) {
  const range = cell_size ? `cells of ${cell_size}` : `a radius of ${radius}`;
  return view_cap ? `${range}, views of up to ${view_cap}` : 'everyone sees everyone';
}

/** @param {string} instance @param {string | undefined} first The player who is chosen. @returns {Page} */
function scenePage(instance, first) {
  const [heading, summary, fit] = [h('h1'), h('p'), h('button', { type: 'button' }, 'Show all')];
  const [side, names] = [h('div', { class: 'stack' }), card('')];
  /** @type {string | undefined} */
  let viewer = first;
  /** @type {{ player: string, panel: Page } | undefined} */
  let chosen;

  const mapView = new MapView((player) => {
    viewer = player;
    history.replaceState(null, '', `#/${viewRoute(instance, player ?? '')}`);
  });
  fit.onclick = () => mapView.fit();

  async function refresh() {
    const asked = viewer;
    const query = asked ? `?viewer=${encodeURIComponent(asked)}` : '';
    /** @type {SceneMap | null} */
    const map = await getIfThere(`console/scenes/${instance}${query}`);
    if (!map) {
      mapView.clear();
      side.replaceChildren();
      return fill(summary, 'This instance is not open.');
    }
    const { place, players, npcs, view } = map;
    fill(heading, map.name, place.line && `, line ${place.line}`);
    const cut = map.player_count > players.length ? `, of whom ${count(players.length)} are drawn` : '';
    fill(
      summary,
      `Zone ${place.zone} · ${count(map.player_count)} players${cut} · ${count(npcs.length)} NPCs · ${describeInterest(map.interest)}`,
    );
    if (map.has_walls && !mapView.walls) mapView.setWalls((await getIfThere(`console/scenes/${instance}/walls`)) ?? []);
    mapView.show(map);

    if (!side.firstChild || chosen?.player !== asked) {
      chosen = asked ? { player: asked, panel: playerPanel(String(place.zone), asked) } : undefined;
      side.replaceChildren(...(chosen?.panel.parts ?? []), names);
    }
    const seen = view.slice(1).map(([player, name]) => link(viewRoute(instance, player), name || player));
    const hint = asked
      ? 'It is not in this instance.'
      : 'Click a player to see its view. Drag to pan, and scroll to zoom.';
    if (view.length > 0) fill(names, h('h2', {}, `Sees ${seen.length}`), h('div', { class: 'names' }, ...seen));
    else fill(names, h('p', {}, hint));
    await chosen?.panel.refresh();
  }
  const parts = [
    h('div', { class: 'title' }, heading, summary, fit),
    h('div', { class: 'split' }, mapView.canvas, side),
  ];
  return { parts, refresh, periodMs: 400 };
}
