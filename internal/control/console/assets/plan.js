// Works the plan out again as its form is typed in.
import { morph } from './live.js';

const form = document.getElementById('question');
/** @type {AbortController | undefined} */
let asking;
let timer = 0;

/** @param {HTMLFormElement} form */
async function recalculate(form) {
  asking?.abort();
  asking = new AbortController();
  const query = '?' + new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  const reply = await fetch(form.action + query, { signal: asking.signal });
  const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html');
  for (const id of ['question', 'answer']) {
    const [shown, wanted] = [document.getElementById(id), fresh.getElementById(id)];
    if (!shown || !wanted) return form.submit(); // The whole page says what is wrong.
    morph(shown, wanted);
  }
  history.replaceState(null, '', query);
}

if (form instanceof HTMLFormElement) {
  form.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(() => recalculate(form).catch((error) => error.name === 'AbortError' || form.submit()), 250);
  });
}
