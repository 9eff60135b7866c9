/** @type {Record<string, () => unknown>} */
const runaways = {
  loop: () => { for (;;); },
  allocation: () => { for (const hoard = []; ;) hoard.push('x'.repeat(1 << 16)); },
  recursion: () => [runaways.recursion()],
  regexp: () => /^(x+x+)+y/.test('x'.repeat(100)),
  builtin: () => new Array(4e9).reverse(),
};

/** @param {ActionEvent} event */
function handler(event) {
  runaways[event.request.uri.slice('/run/'.length)]?.();
  return event;
}
