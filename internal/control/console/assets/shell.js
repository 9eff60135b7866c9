// What every page has: the search key, the account menu, and live updates.
import { follow } from './live.js';

const theme = document.getElementById('theme');
if (theme instanceof HTMLSelectElement) {
  theme.value = document.documentElement.dataset.theme ?? '';
  theme.addEventListener('change', () => {
    document.documentElement.dataset.theme = theme.value;
    localStorage.setItem('bulkhead-theme', theme.value);
  });
}

const popups = 'details.account[open], details.confirm[open]';

document.addEventListener('keydown', (event) => {
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === 'Escape') {
    const open = event.target.closest(popups);
    open?.removeAttribute('open');
    open?.querySelector('summary')?.focus();
  }
  const search = document.querySelector('main input[type=search]') ?? document.getElementById('find');
  if (event.key === '/' && search instanceof HTMLInputElement && !event.target.closest('input, textarea, select')) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

document.addEventListener('click', ({ target }) => {
  for (const open of document.querySelectorAll(popups)) {
    if (target instanceof Node && !open.contains(target)) open.removeAttribute('open');
  }
});

// On a phone the tabs scroll, and the current one may be past the edge.
const tab = document.querySelector('.tabs [aria-current]');
if (tab instanceof HTMLElement) {
  new ResizeObserver(([{ target }]) => target.scrollTo({ left: tab.offsetLeft + tab.offsetWidth / 2 - innerWidth / 2 }))
    .observe(/** @type {Element} */ (tab.parentElement));
}

const indicator = document.getElementById('live');
if (indicator) follow(indicator);
