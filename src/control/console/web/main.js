// Which page is shown, and keeping it fresh.

/**
 * A player's id is any text, so a page encodes it wherever it goes into an address. Other ids are digits alone.
 * Thus no link can turn a button on another route.
 * @type {[RegExp, string, (...parts: string[]) => Page][]}
 */
const ROUTES = [
  [/^#\/scenes(?:\/(\d+))?$/, 'Scenes', scenesPage],
  [/^#\/scene\/(\d+)(?:\/(.+)?)?$/, 'Scenes', scenePage],
  [/^#\/(rooms)(?:\/(\d+))?$/, 'Rooms', (_, after) => roomsPage('rooms', after)],
  [/^#\/(results)(?:\/(\d+))?$/, 'Results', (_, after) => roomsPage('results', after)],
  [/^#\/room\/(\d+)$/, 'Rooms', roomPage],
  [/^#\/queues$/, 'Queues', queuesPage],
  [/^#\/scripts$/, 'Scripts', scriptsPage],
  [/^#\/bars$/, 'Bars', barsPage],
  [/^#\/find\/(.+)$/, '', searchPage],
  [/^#\/player\/(\d+)\/(.+)$/, '', playerPage],
  [/^/, 'Overview', overviewPage],
];

/** Counts the pages shown. Only the latest goes on refreshing. */
let shown = 0;

/** After so long with no answer, what is shown no longer counts as true. The request stays open. */
const PATIENCE_MS = 2500;

/**
 * Runs `job` again and again, and has `tell` say what is wrong with it, or with `null` that nothing is.
 * A hidden tab asks nothing.
 * @param {() => boolean} goesOn
 * @param {number} periodMs
 * @param {() => Promise<void>} job
 * @param {(error: unknown) => void} tell
 */
async function repeat(goesOn, periodMs, job, tell) {
  while (goesOn()) {
    if (!document.hidden && !one('dialog[open]')) {
      const late = setTimeout(tell, PATIENCE_MS, new Unanswered(NO_ANSWER));
      const error = await job().then(
        () => null,
        (error) => error,
      );
      clearTimeout(late);
      tell(error);
    }
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}

/** An address that was typed by hand may have a bare `%`. Such a part is taken as it is. @param {string} part */
function decodePart(part) {
  try {
    return part && decodeURIComponent(part);
  } catch {
    return part;
  }
}

function show() {
  const [pattern, section, makePage] = ROUTES.find(([pattern]) => pattern.test(location.hash)) ?? ROUTES[0];
  for (const tab of one('nav').children) tab.ariaCurrent = tab.textContent === section ? 'page' : null;
  const [page, number] = [makePage(...(pattern.exec(location.hash)?.slice(1).map(decodePart) ?? [])), ++shown];
  const problem = h('p', { class: 'bad' });
  one('main').replaceChildren(...page.parts);
  repeat(
    () => shown === number,
    page.periodMs ?? 1000,
    page.refresh,
    (error) => {
      if (!error) return problem.remove();
      fill(
        problem,
        error instanceof Unanswered ? 'This page is waiting for an answer, and is out of date.' : explain(error),
      );
      if (shown === number) one('main').prepend(problem);
    },
  );
}

one('#find').onsubmit = (event) => {
  event.preventDefault();
  const typed = /** @type {HTMLInputElement} */ (one('#find input')).value.trim();
  // Quotes keep the spaces at the ends of an id.
  location.hash = `#/find/${encodeURIComponent(typed.replace(/^"(.+)"$/, '$1'))}`;
};
addEventListener('hashchange', show);
repeat(() => true, 1000, readStatus, showHealth);
show();
