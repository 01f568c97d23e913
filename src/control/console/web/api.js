// Calling the server, with the admin token if it wants one.

/** @typedef {{ instance: string, zone: number, scene: number, line: number | null }} Instance */

class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {string} method @param {string} path @param {object} [body] */
async function request(method, path, body) {
  const token = sessionStorage.getItem('token');
  const response = await fetch(path, {
    method,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(25_000),
  });
  if (response.status === 401) askForToken(token);
  if (!response.ok) throw new Refusal(response.status, (await response.json()).detail);
  return response;
}

/** @param {string} path */
async function get(path) {
  return (await request('GET', path)).json();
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
