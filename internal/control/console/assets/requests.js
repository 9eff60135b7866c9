// Lists a tenant's requests as control sends them, newest first.

const keptRows = 200;
const staleAfter = 10_000;
const retryAfter = 2_000;

/**
 * @param {string} html which control's templates have escaped
 * @returns {Element[]}
 */
function elements(html) {
  return [...new DOMParser().parseFromString(html, 'text/html').body.children];
}

/** @param {HTMLElement} list */
function follow(list) {
  const [state, problem, pause] = ['state', 'problem', 'pause'].map((id) => /** @type {HTMLElement} */ (document.getElementById(`request-${id}`)));
  /** @type {EventSource | undefined} */
  let source;
  /** @type {Element[]} the rows that have come during a pause */
  let held = [];
  let paused = false;
  let timer = 0;

  function draw() {
    pause.textContent = paused ? `Resume${held.length ? ` (${held.length} new)` : ''}` : 'Pause';
    if (paused) return;
    for (const row of held.splice(0)) if (!document.getElementById(row.id)) list.prepend(row);
    while (list.children.length > keptRows) list.lastElementChild?.remove();
  }

  function close() {
    clearTimeout(timer);
    source?.close();
  }

  function lose(cause = 'Control is not answering.') {
    close();
    state.replaceChildren();
    problem.hidden = false;
    problem.textContent = `${cause} Trying again; requests in between are not shown.`;
    timer = setTimeout(open, retryAfter);
  }

  function expect() {
    clearTimeout(timer);
    timer = setTimeout(() => lose(), staleAfter);
  }

  // A page that is out of view gives up its tail, of which a tenant has only a few.
  function open() {
    close();
    if (document.hidden) return;
    source = new EventSource(location.pathname + location.search);
    source.addEventListener('row', ({ data }) => {
      held = [...held, ...elements(data)].slice(-keptRows);
      draw();
    });
    source.addEventListener('state', ({ data }) => {
      state.replaceChildren(...elements(data));
      problem.hidden = true;
    });
    source.addEventListener('pulse', expect);
    source.addEventListener('problem', ({ data }) => lose(data));
    source.addEventListener('signed-out', () => location.reload());
    source.addEventListener('error', () => lose());
    expect();
  }

  pause.addEventListener('click', () => {
    paused = !paused;
    draw();
  });
  // A row that is being read must not move away.
  list.addEventListener('toggle', () => {
    paused = list.querySelector('[open]') !== null;
    draw();
  }, true);
  document.addEventListener('visibilitychange', open);
  addEventListener('pagehide', close);
  open();
}

const list = document.getElementById('requests');
if (list) follow(list);

export {};
