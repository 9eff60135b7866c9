// Searches while the user types. The server reads for a bounded time a page, so a
// rare text takes several, which are gathered here.

export {};

const typingPause = 120;

const form = /** @type {HTMLFormElement} */ (document.getElementById('search'));
const input = /** @type {HTMLInputElement} */ (form.elements.namedItem('q'));
const tally = /** @type {HTMLElement} */ (document.getElementById('searched'));
const results = /** @type {HTMLElement} */ (document.getElementById('results'));
const pageSize = Number(results.dataset.size);
let current = new AbortController();
let timer = 0;

const links = () => /** @type {HTMLAnchorElement[]} */ ([...results.querySelectorAll('a.result')]);
const more = () => /** @type {HTMLAnchorElement | null} */ (document.getElementById('more'));

/**
 * @param {string} address
 * @param {AbortSignal} signal
 * @returns {Promise<HTMLElement>} the results on that page
 */
async function load(address, signal) {
  const response = await fetch(address, { signal });
  if (response.redirected) location.reload(); // to sign in
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  const found = page.getElementById('results');
  if (!found) throw new Error(page.querySelector('.failure [role=alert]')?.textContent ?? '');
  return found;
}

/** @param {HTMLElement} page is added to the rows that there are */
function append(page) {
  results.querySelector('tbody')?.append(...page.querySelectorAll('tbody tr'));
  const any = links().length > 0;
  results.querySelector('.scroll')?.toggleAttribute('hidden', !any);
  results.querySelector('.end')?.remove();
  results.append(...page.querySelectorAll(any ? '.more' : '.end'));
}

/**
 * Gathers pages until there are so many rows, or no more.
 * @param {number} wanted
 * @param {string} [first] the address of a page that replaces all rows
 * @returns {Promise<boolean>} whether it came to its end
 */
async function gather(wanted, first) {
  clearTimeout(timer);
  current.abort();
  const { signal } = (current = new AbortController());
  results.ariaBusy = 'true';
  try {
    if (first) results.replaceChildren(...(await load(first, signal)).childNodes);
    for (let next; (next = more()) && links().length < wanted; ) {
      tally.textContent = 'Searching…';
      append(await load(next.href, signal));
    }
    tally.textContent = input.value.trim() ? `${links().length}${more() ? ' so far' : ' found'}` : '';
  } catch (error) {
    if (signal.aborted) return false;
    tally.textContent = error instanceof Error && error.name === 'Error' ? error.message : 'Control is not answering. Press Enter to try again.';
    return false;
  } finally {
    if (!signal.aborted) results.ariaBusy = 'false';
  }
  return true;
}

function search() {
  const address = form.action + (input.value ? `?${new URLSearchParams({ q: input.value })}` : '');
  history.replaceState(null, '', address);
  return gather(pageSize, address);
}

input.addEventListener('input', () => {
  clearTimeout(timer);
  timer = setTimeout(search, typingPause);
});

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  if ((await search()) && links().length === 1) links()[0].click();
});

results.addEventListener('click', async (event) => {
  if (event.target !== more()) return;
  event.preventDefault();
  const had = links().length;
  if (await gather(had + pageSize)) links()[had]?.focus();
});

document.addEventListener('keydown', (event) => {
  /** @type {HTMLElement[]} */
  const stops = [input, ...links()];
  const at = stops.findIndex((stop) => stop === event.target);
  const to = stops[at + (event.key === 'ArrowDown' ? 1 : -1)];
  if (at < 0 || !to || (event.key !== 'ArrowDown' && event.key !== 'ArrowUp')) return;
  event.preventDefault();
  to.focus();
});

input.setSelectionRange(input.value.length, input.value.length);
gather(pageSize);
