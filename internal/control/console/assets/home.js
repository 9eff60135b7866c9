// The fleet's picture: details of the seat that is pointed at or has the focus, and arrow keys between seats.

const picture = /** @type {HTMLElement} */ (document.getElementById('picture'));
const tip = /** @type {HTMLElement} */ (document.getElementById('seat-tip'));
const seats = '.layer .seat';
const margin = 8;

/** The seat whose details are shown. It is kept by id, since an update may replace it. */
let shown = '';

/** @param {EventTarget | null} target */
function seatOf(target) {
  return target instanceof Element ? target.closest(seats) : null;
}

/** @param {Element | null} seat */
function show(seat) {
  shown = seat?.id ?? '';
  tip.hidden = !seat;
  if (!seat) return;
  tip.textContent = seat.getAttribute('aria-label');
  const box = seat.getBoundingClientRect();
  const left = Math.min(box.left + (box.width - tip.offsetWidth) / 2, document.documentElement.clientWidth - tip.offsetWidth - margin);
  const below = box.bottom + margin;
  tip.style.left = `${Math.max(left, margin)}px`;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : box.top - margin - tip.offsetHeight}px`;
}

/**
 * @param {Element} seat
 * @param {string} key
 * @returns {Element | undefined} the seat that the key leads to
 */
function neighbour(seat, key) {
  const all = [...picture.querySelectorAll(seats)];
  const rows = [...picture.querySelectorAll('.layer:has(.seat)')].map((row) => [...row.querySelectorAll('.seat')]);
  const y = rows.findIndex((row) => row.includes(seat));
  const x = rows[y].indexOf(seat);
  const within = (/** @type {Element[] | undefined} */ row) => row?.[Math.min(x, row.length - 1)] ?? seat;
  return {
    ArrowLeft: all[all.indexOf(seat) - 1] ?? seat, ArrowRight: all[all.indexOf(seat) + 1] ?? seat,
    ArrowUp: within(rows[y - 1]), ArrowDown: within(rows[y + 1]), Home: rows[y][0], End: rows[y].at(-1),
  }[key];
}

picture.addEventListener('keydown', (event) => {
  const seat = seatOf(event.target);
  const next = seat && !event.altKey && !event.ctrlKey && !event.metaKey && neighbour(seat, event.key);
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
});
picture.addEventListener('focusin', ({ target }) => show(seatOf(target)));
picture.addEventListener('focusout', () => show(null));
picture.addEventListener('pointerover', ({ target }) => show(seatOf(target) ?? seatOf(document.activeElement)));
picture.addEventListener('pointerleave', () => show(seatOf(document.activeElement)));
document.addEventListener('keydown', ({ key }) => key === 'Escape' && show(null));

const refresh = () => show(shown ? document.getElementById(shown) : null);
document.addEventListener('live', refresh);
document.addEventListener('scroll', refresh, { passive: true });
addEventListener('resize', refresh);

export {};
