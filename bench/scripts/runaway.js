/** @type {Record<string, () => unknown>} */
const runaways = {
  '/loop': () => { for (;;); },
  '/allocate': () => { for (const kept = []; ;) kept.push(new Array(1000).fill(kept.length)); },
  '/recurse': () => [runaways['/recurse']()],
  '/regexp': () => /^(a+)+$/.test('a'.repeat(64) + 'b'),
  '/builtin': () => new Array(4e9).reverse(),
};

/** @param {ActionEvent} event */
function handler(event) {
  runaways[event.request.uri]?.();
  event.response.headers['x-acted'] = 'yes';
  return event;
}
