// Sends the editor's form without leaving the page, so that no failure costs the text.
import { draw, goTo, text } from './editor_field.js';

const typingPause = 600;
// A longer text, or a template, which is checked against all its tenants, waits to be asked.
const checkedWhileTyping = 256 * 1024;

const form = /** @type {HTMLFormElement} */ (document.getElementById('editor'));
const verdict = document.getElementById('verdict');
const announcer = /** @type {HTMLElement} */ (document.getElementById('announcer'));
let saved = text.value;
let current = new AbortController();
let timer = 0;
let applying = false;

/**
 * @param {ParentNode} within
 * @param {string} name
 */
const field = (within, name) => /** @type {HTMLInputElement | null} */ (within.querySelector(`[name=${name}]`));

const findings = () => /** @type {HTMLElement[]} */ ([...form.querySelectorAll('.findings a')]);
const wrong = () => form.querySelector('.findings.bad') !== null;

/** @param {HTMLElement} link */
const visit = (link) => goTo(Number(link.dataset.line), Number(link.dataset.column));

function showFindings() {
  draw(findings().map((link) => ({
    line: Number(link.dataset.line),
    message: link.nextElementSibling?.textContent ?? '',
    tone: link.closest('.bad') ? 'bad' : 'warn',
  })));
  text.setAttribute('aria-invalid', String(wrong()));
}

/** @param {...(string | Node)} words */
function complain(...words) {
  const notice = document.createElement('p');
  notice.className = 'notice bad';
  notice.append(...words);
  verdict?.replaceChildren(notice);
  announcer.textContent = notice.textContent;
}

function askToSignIn() {
  const link = Object.assign(document.createElement('a'), { href: '/console/sign-in', target: '_blank', textContent: 'Sign in on another tab' });
  complain('Your session has ended. Your text is kept, and nothing was applied. ', link, ', then come back and review it again.');
}

/** @param {Response} response */
const pageOf = async (response) => new DOMParser().parseFromString(await response.text(), 'text/html');

/**
 * @param {string} name of a field, which takes the value that it has on a page
 * @param {Document} page
 */
function adopt(name, page) {
  const [mine, theirs] = [field(form, name), field(page, name)];
  if (mine && theirs) mine.value = theirs.value;
}

/**
 * Posts the form. After a new sign-in it needs that session's proof, which any page has.
 * @param {HTMLButtonElement | null} button
 * @param {AbortSignal} signal
 */
async function post(button, signal) {
  const send = () => {
    const body = new URLSearchParams(/** @type {any} */ (new FormData(form)));
    if (button?.name) body.set(button.name, button.value);
    return fetch(form.action, { method: 'POST', body, signal });
  };
  const response = await send();
  if (response.status !== 403) return response;
  adopt('csrf', await pageOf(await fetch(location.href, { signal })));
  return send();
}

/**
 * Shows the answer to a post.
 * @param {Response} response
 * @param {HTMLButtonElement | null} button
 */
async function show(response, button) {
  if (response.status === 401) return askToSignIn();
  const page = await pageOf(response);
  const fresh = page.getElementById('verdict');
  if (!fresh) return complain(page.querySelector('[role=alert]:not([hidden])')?.textContent ?? 'This token cannot change it.', ' Your text is kept.');
  if (button?.name === 'merge') adopt('text', page);
  adopt('version', page);
  verdict?.replaceChildren(...fresh.childNodes);
  announcer.textContent = verdict?.querySelector('[data-headline]')?.textContent ?? '';
}

/**
 * @param {HTMLButtonElement | null} button is null for a check that the user did not ask for
 */
async function submit(button) {
  if (applying || !verdict) return;
  clearTimeout(timer);
  current.abort();
  const { signal } = (current = new AbortController());
  // What these do is not to be cut short, or typed over.
  text.readOnly = applying = Boolean(button?.name);
  verdict.ariaBusy = 'true';
  try {
    const response = await post(button, signal);
    if (response.redirected) {
      saved = text.value;
      return location.assign(response.url);
    }
    await show(response, button);
  } catch {
    if (signal.aborted) return;
    complain('Control is not answering. Your text is kept; review it again in a moment.');
  } finally {
    if (!signal.aborted) text.readOnly = applying = false;
  }
  verdict.ariaBusy = 'false';
  showFindings();
  if (!button) return;
  if (wrong()) visit(findings()[0]);
  else verdict.focus();
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  submit(/** @type {HTMLButtonElement} */ (event.submitter));
});

text.addEventListener('input', () => {
  clearTimeout(timer);
  current.abort();
  if (verdict) verdict.ariaBusy = 'true';
  form.querySelector('#apply')?.setAttribute('disabled', '');
  if (form.dataset.kind === 'tenant' && text.value.length <= checkedWhileTyping) timer = setTimeout(submit, typingPause, null);
});

text.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) document.getElementById('review')?.click();
});

verdict?.addEventListener('click', (event) => {
  const link = findings().find((candidate) => candidate === event.target);
  if (!link) return;
  event.preventDefault();
  visit(link);
});

addEventListener('beforeunload', (event) => {
  if (text.value !== saved) event.preventDefault();
});

showFindings();
