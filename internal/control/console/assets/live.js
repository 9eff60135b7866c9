// Keeps a page's [data-live] elements as the server would draw them now.

const staleAfter = 15_000;
const retryAfter = 2_000;
const labels = { live: 'Live', paused: 'Paused', stale: 'Stale' };

/**
 * Makes a node like another with as few changes as it can, so that focus, scrolling,
 * open details and what was typed all stay.
 * @param {Node} node
 * @param {Node} wanted
 */
export function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (!(node instanceof Element && wanted instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === 'open' || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const children = [...wanted.childNodes];
  const kept = new Set(children.map(idOf));
  const named = new Map([...node.children].map((child) => [idOf(child), child]));
  /** @type {ChildNode | null} */
  let next = node.firstChild;
  for (const child of children) {
    const id = idOf(child);
    while (next && idOf(next) && !kept.has(idOf(next))) next = remove(next);
    const match = id ? named.get(id) : next && !idOf(next) ? next : null;
    if (match?.nodeName !== child.nodeName) {
      node.insertBefore(child, next);
      continue;
    }
    if (match === next) next = match.nextSibling;
    else node.insertBefore(match, next);
    morph(match, child);
  }
  while (next) next = remove(next);
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.getAttribute('id') ?? '' : '';
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} the node after it
 */
function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/**
 * Updates the live regions from a page's body, but for one whose text is selected.
 * @param {string} html
 * @returns {boolean} whether it updated them all
 */
function update(html) {
  const fresh = new DOMParser().parseFromString(html, 'text/html');
  const selection = getSelection();
  const focused = document.activeElement;
  let all = true;
  for (const region of document.querySelectorAll('[data-live][id]')) {
    const wanted = fresh.getElementById(region.id);
    if (selection && !selection.isCollapsed && selection.containsNode(region, true)) all = false;
    else if (wanted) morph(region, wanted);
  }
  // An element that was moved has lost the focus.
  if (focused !== document.activeElement && (focused instanceof HTMLElement || focused instanceof SVGElement)) {
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event('live'));
  return all;
}

/**
 * Follows the page while it is in view.
 * @param {HTMLElement} indicator shows the state, and pauses or resumes when pressed
 */
export function follow(indicator) {
  const warning = /** @type {HTMLElement} */ (document.getElementById('stale'));
  /** @type {EventSource | undefined} */
  let source;
  let paused = false;
  let heard = new Date();
  let timer = 0;
  let pending = '';

  /** @param {keyof labels} state */
  function show(state, cause = '') {
    if (indicator.dataset.state === state) return;
    indicator.dataset.state = state;
    /** @type {Element} */ (indicator.firstElementChild).textContent = labels[state];
    warning.hidden = state !== 'stale';
    warning.textContent = warning.hidden ? '' : `This is as it was at ${heard.toISOString().slice(11, 19)} UTC. ${cause} Trying again.`;
  }

  function close() {
    clearTimeout(timer);
    source?.close();
  }

  function lose(cause = 'Control is not answering.') {
    close();
    show('stale', cause);
    timer = setTimeout(open, retryAfter);
  }

  function expect() {
    clearTimeout(timer);
    timer = setTimeout(() => lose(), staleAfter);
  }

  function hear() {
    heard = new Date();
    if (pending && update(pending)) pending = '';
    show(pending ? 'paused' : 'live');
    expect();
  }

  function open() {
    close();
    if (paused || document.hidden) return;
    const opened = (source = new EventSource(location.pathname + location.search));
    opened.addEventListener('page', ({ data }) => {
      pending = data;
      hear();
    });
    opened.addEventListener('same', hear);
    opened.addEventListener('problem', ({ data }) => lose(data));
    opened.addEventListener('signed-out', () => location.reload());
    opened.addEventListener('error', () =>
      lose(opened.readyState === EventSource.CLOSED ? 'Control refused to send updates: the session may have ended, or too many live pages are open.' : undefined));
    expect();
  }

  indicator.hidden = false;
  indicator.addEventListener('click', () => {
    if ((paused = !paused)) show('paused');
    open();
  });
  document.addEventListener('visibilitychange', open);
  addEventListener('pagehide', close);
  open();
}
