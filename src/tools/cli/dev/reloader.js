// `tickshard dev` puts this into every page. It shows the game's errors, and applies each save.
(() => {
  const POLL_MS = 150;
  const { run, version: first } = document.currentScript.dataset;
  let version = Number(first);
  let pageError;
  let dismissed;

  const panel = document.createElement('pre');
  panel.id = 'tickshard-errors';
  panel.role = 'alert';
  panel.title = 'Click to hide';
  panel.style.cssText = `position: fixed; inset: auto 16px 16px; z-index: 2147483647; max-height: 50vh; overflow: auto;
    margin: 0; padding: 16px 20px; border-left: 4px solid #ff6b6b; border-radius: 8px; background: #2a1215f2;
    color: #ffd9d9; font: 14px/1.5 ui-monospace, monospace; white-space: pre-wrap`;
  panel.onclick = () => {
    if (getSelection().isCollapsed) dismissed = panel.textContent;
  };

  function show(errors) {
    const text = [...new Set(errors)].join('\n\n');
    if (panel.textContent !== text) panel.textContent = text;
    if (!text || text === dismissed) panel.remove();
    else if (!panel.isConnected) document.documentElement.append(panel);
  }

  addEventListener('error', ({ message, filename }) => {
    pageError = `${filename.replace(/^.*?\/\/[^/]*\/(@\d+\/)?/, '')}: ${message}`;
  });
  addEventListener('unhandledrejection', ({ reason }) => {
    pageError = String(reason);
  });

  /** A page that can take new code while it stays connected cancels the event. Any other is loaded again. */
  function apply(files) {
    for (const link of document.querySelectorAll('link[rel=stylesheet]')) {
      const path = new URL(link.href).pathname;
      if (files.includes(path.slice(1))) link.href = `${path}?${version}`;
    }
    const others = files.filter((file) => !file.endsWith('.css'));
    const detail = { files: others, base: `/@${version}/` };
    if (others.length && dispatchEvent(new CustomEvent('tickshard:change', { detail, cancelable: true }))) {
      location.reload();
    }
  }

  async function poll() {
    const status = await fetch('/@tickshard/status').then(
      (answer) => answer.json(),
      () => undefined,
    );
    if (status && status.run !== run) return location.reload();
    if (status && status.version > version && !status.problems.length) {
      const changed = Object.keys(status.files).filter((file) => status.files[file] > version);
      [version, pageError, dismissed] = [status.version];
      apply(changed);
    }
    const errors = status ? [...status.problems, ...status.failures] : ['tickshard dev has stopped.'];
    // What the page throws while the game is broken only follows from that.
    show(errors.length || !pageError ? errors : [pageError]);
    setTimeout(poll, POLL_MS);
  }
  poll();
})();
