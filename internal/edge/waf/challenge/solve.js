// @ts-check
// Finds the nonce that makes a pass of the page's puzzle. SHA-256 is written out, since
// pages on plain HTTP have no crypto.subtle.
(function () {
  "use strict";
  const status = /** @type {HTMLElement} */ (document.getElementById("challenge"));
  const { cookie, puzzle = "", difficulty, lifetime } = status.dataset;

  // The constants are the first 32 bits after the point in roots of the first primes.
  /** @type {number[]} */
  const primes = [];
  for (let n = 2; primes.length < 64; n++) {
    if (primes.every((prime) => n % prime !== 0)) primes.push(n);
  }
  const rounds = Int32Array.from(primes, (prime) => (Math.cbrt(prime) % 1) * 2 ** 32);
  const start = Int32Array.from(primes.slice(0, 8), (prime) => (Math.sqrt(prime) % 1) * 2 ** 32);

  // The one block: six words of puzzle, the nonce, the padding and the length in bits.
  const words = new Int32Array(64);
  for (let i = 0; i < 6; i++) words[i] = parseInt(puzzle.slice(8 * i, 8 * i + 8), 16);
  words[7] = 1 << 31;
  words[15] = 7 * 32;

  /** @type {(word: number, bits: number) => number} */
  const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

  /**
   * @param {number} nonce
   * @returns {number} The first word of the hash.
   */
  function hash(nonce) {
    words[6] = nonce;
    let a = start[0], b = start[1], c = start[2], d = start[3], e = start[4], f = start[5], g = start[6], h = start[7];
    for (let i = 0; i < 64; i++) {
      if (i >= 16) {
        const x = words[i - 15], y = words[i - 2];
        words[i] = words[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + words[i - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
      }
      const low = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + rounds[i] + words[i]) | 0;
      const high = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g; g = f; f = e; e = (d + low) | 0; d = c; c = b; b = a; a = (low + high) | 0;
    }
    return (a + start[0]) | 0;
  }

  /**
   * A pass was turned down if this page answers the very reload that carried it.
   * @returns {boolean} Whether that has happened three times in a row.
   */
  function goingRound() {
    try {
      const { reloaded = 0, refused = 0 } = JSON.parse(sessionStorage.getItem(`${cookie}`) || "{}");
      const requested = Date.now() - performance.now();
      const inRow = Math.abs(requested - reloaded) < 2000 ? refused + 1 : 0;
      sessionStorage.setItem(`${cookie}`, JSON.stringify(inRow < 3 ? { reloaded: Date.now(), refused: inRow } : {}));
      return inRow >= 3;
    } catch {
      return false; // a browser may allow cookies and refuse storage
    }
  }

  /** @param {number} nonce */
  function finish(nonce) {
    // A page on plain HTTP cannot replace a Secure cookie, so it may need a second name.
    const kept = [cookie, `http_${cookie}`].some((name) => {
      const pass = `${name}=${puzzle}${nonce.toString(16).padStart(8, "0")}`;
      document.cookie = `${pass}; Path=/; Max-Age=${lifetime}; SameSite=Lax${location.protocol === "https:" ? "; Secure" : ""}`;
      return document.cookie.includes(pass);
    });
    if (!kept) {
      status.textContent = "This site needs cookies. Allow them, and load this page again.";
    } else if (goingRound()) {
      status.textContent = "Your browser could not be recognised. If a VPN or proxy keeps changing your address, turn it off, and load this page again.";
    } else {
      location.reload();
    }
  }

  /**
   * Searches in slices, so that the page stays responsive.
   * @param {number} from
   */
  function search(from) {
    const to = from + 2 ** 17, zeros = Number(difficulty);
    for (let nonce = from; nonce < to; nonce++) {
      if (Math.clz32(hash(nonce)) >= zeros) return finish(nonce);
    }
    setTimeout(search, 0, to);
  }

  search(0);
})();
