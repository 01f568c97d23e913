// Calling the server, with the admin token if it wants one.

/** @typedef {{ instance: string, zone: number, scene: number, line: number | null }} Instance */

/** The server's own answer that it will not, or cannot. */
class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** No answer of the server's came, so nobody knows whether it got the request. */
class Unanswered extends Error {}

const NO_ANSWER = 'The server does not answer.';
/** It is longer than the server waits for its own threads, so that the server's reason comes first. */
const GIVE_UP_MS = 25_000;

/** @returns {never} */
function throwUnanswered() {
  throw new Unanswered(NO_ANSWER);
}

/** @param {string} method @param {string} path @param {object} [body] */
async function request(method, path, body) {
  const token = sessionStorage.getItem('token');
  const response = await fetch(path, {
    method,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(GIVE_UP_MS),
  }).catch(throwUnanswered);
  const type = response.headers.get('content-type') ?? '';
  if (type.startsWith('application/problem+json')) {
    if (response.status === 401) askForToken(token);
    throw new Refusal(response.status, (await response.json().catch(throwUnanswered)).detail);
  }
  // A proxy's sign-in page comes with a 200, and must not pass for a success.
  if (response.status === 204 || (response.ok && /^application\/(json|octet-stream)/.test(type))) return response;
  throw new Unanswered(`A proxy answered in the server's place, with status ${response.status}.`);
}

/** @param {string} path */
async function get(path) {
  return (await request('GET', path)).json().catch(throwUnanswered);
}

/** What went wrong, for a person. @param {unknown} error */
function explain(error) {
  if (error instanceof Refusal || error instanceof Unanswered) return error.message;
  reportError(error);
  return 'The console has failed. Reload the page.';
}

/** `null` for what is not there. @param {string} path */
function getIfThere(path) {
  return get(path).catch((error) => (error instanceof Refusal && error.status === 404 ? null : Promise.reject(error)));
}

/** @param {string | null} refused */
function askForToken(refused) {
  const dialog = /** @type {HTMLDialogElement} */ (one('#sign-in'));
  const input = /** @type {HTMLInputElement} */ (one('#sign-in input'));
  if (dialog.open || refused !== sessionStorage.getItem('token')) return;
  fill(one('#sign-in-note'), refused ? 'The server refused that token.' : 'It is kept until this tab is closed.');
  one('#sign-in form').onsubmit = () => {
    sessionStorage.setItem('token', input.value.trim());
    input.value = '';
    show();
  };
  dialog.showModal();
}
