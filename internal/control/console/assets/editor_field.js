// The editor's field: a plain textarea, with line numbers and findings drawn behind it.

/** @typedef {{line: number, message: string, tone: string}} Finding */

export const text = /** @type {HTMLTextAreaElement} */ (document.getElementById('text'));
const frame = /** @type {HTMLElement} */ (text.parentElement);
const gutter = /** @type {HTMLElement} */ (frame.querySelector('.gutter'));
const marks = /** @type {HTMLElement} */ (frame.querySelector('.marks'));
let numbered = 0;

/**
 * Numbers the lines, and writes the first finding of each beside it.
 * @param {Finding[]} findings
 */
export function draw(findings) {
  const lines = text.value.split('\n');
  if (lines.length !== numbered) {
    numbered = lines.length;
    gutter.textContent = lines.map((_, i) => i + 1).join('\n');
    frame.style.setProperty('--digits', String(Math.max(String(numbered).length, 2)));
    gutter.hidden = false;
  }
  const firsts = new Map([...findings].reverse().map((finding) => [finding.line, finding]));
  marks.replaceChildren(...[...firsts.values()].map(({ line, message, tone }) => {
    const mark = Object.assign(document.createElement('div'), { className: tone, textContent: message });
    mark.style.setProperty('--row', String(line - 1));
    mark.style.setProperty('--length', String(lines[line - 1]?.length ?? 0));
    return mark;
  }));
}

/**
 * Puts the cursor at a place, and brings that into view.
 * @param {number} line counts from 1
 * @param {number} column counts characters from 1
 */
export function goTo(line, column) {
  const lines = text.value.split('\n');
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? '')].slice(0, column - 1).join('')];
  const at = before.join('\n').length;
  text.focus();
  text.setSelectionRange(at, at);
  text.scrollTop = (line - 1) * parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 2;
}

text.addEventListener('scroll', () => {
  frame.style.setProperty('--x', `${-text.scrollLeft}px`);
  frame.style.setProperty('--y', `${-text.scrollTop}px`);
});

text.addEventListener('input', () => draw([]));

// A new line keeps the indentation. Tab is left to move the focus.
text.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.ctrlKey || event.metaKey || event.isComposing || text.readOnly) return;
  const before = text.value.slice(0, text.selectionStart);
  const indent = /^ */.exec(before.slice(before.lastIndexOf('\n') + 1))?.[0];
  // Only this way of inserting can be undone.
  if (indent && document.execCommand('insertText', false, `\n${indent}`)) event.preventDefault();
});
