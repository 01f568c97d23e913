// Which page is shown, and keeping it fresh.

/** Ids are digits alone, so that no link can turn a button on another route. @type {[RegExp, string, (...parts: string[]) => Page][]} */
const ROUTES = [
  [/^#\/scenes(?:\/(\d+))?$/, 'Scenes', scenesPage],
  [/^#\/scene\/(\d+)(?:\/(\d+)?)?$/, 'Scenes', scenePage],
  [/^#\/(rooms)(?:\/(\d+))?$/, 'Rooms', (_, after) => roomsPage('rooms', after)],
  [/^#\/(results)(?:\/(\d+))?$/, 'Results', (_, after) => roomsPage('results', after)],
  [/^#\/room\/(\d+)$/, 'Rooms', roomPage],
  [/^#\/find\/(.+)$/, '', (text) => searchPage(new URLSearchParams(`text=${text}`).get('text') ?? '')],
  [/^#\/player\/(\d+)\/(\d+)$/, '', playerPage],
  [/^/, 'Overview', overviewPage],
];

/** Counts the pages shown. Only the latest goes on refreshing. */
let shown = 0;

/** A hidden tab asks nothing. @param {() => boolean} goesOn @param {number} periodMs @param {() => Promise<void>} job */
async function repeat(goesOn, periodMs, job) {
  while (goesOn()) {
    if (!document.hidden && !one('dialog[open]')) await job();
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}

/** @param {unknown} error */
function explain(error) {
  return error instanceof Refusal ? error.message : 'The server does not answer. What is shown is old.';
}

function show() {
  const [pattern, section, makePage] = ROUTES.find(([pattern]) => pattern.test(location.hash)) ?? ROUTES[0];
  for (const tab of one('nav').children) tab.ariaCurrent = tab.textContent === section ? 'page' : null;
  const [page, number] = [makePage(...(pattern.exec(location.hash)?.slice(1) ?? [])), ++shown];
  const problem = h('p', { class: 'bad' });
  one('main').replaceChildren(...page.parts);
  repeat(
    () => shown === number,
    page.periodMs ?? 1000,
    async () => {
      try {
        await page.refresh();
        problem.remove();
      } catch (error) {
        fill(problem, explain(error));
        if (shown === number) one('main').prepend(problem);
      }
    },
  );
}

async function showHealth() {
  const alerts = await readStatus().then(troubles, (error) => [explain(error)]);
  fill(one('#alerts'), ...alerts.map((alert) => h('p', {}, alert)));
  fill(one('#health'), alerts.length > 0 ? pill('needs attention', 'bad') : pill('healthy', 'good'));
}

one('#find').onsubmit = (event) => {
  event.preventDefault();
  location.hash = `#/find/${encodeURIComponent(/** @type {HTMLInputElement} */ (one('#find input')).value.trim())}`;
};
addEventListener('hashchange', show);
repeat(() => true, 1000, showHealth);
show();
