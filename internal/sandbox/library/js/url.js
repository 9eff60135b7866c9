(/** @param {Natives} go */ (go) => {
  /** @param {unknown} value */
  const text = (value) => `${value}`.toWellFormed();

  /** @param {string} part */
  const decode = (part) => (part.includes("%") || part.includes("+") ? go.decodeForm(part) : part);

  /** @param {string} query */
  function pairsOf(query) {
    const pairs = [];
    for (const pair of (query[0] === "?" ? query.slice(1) : query).split("&")) {
      const at = pair.indexOf("=");
      if (pair) pairs.push(at < 0 ? [decode(pair), ""] : [decode(pair.slice(0, at)), decode(pair.slice(at + 1))]);
    }
    return pairs;
  }

  /**
   * Gives parameters a URL's query, and a function to call when they change.
   * @type {(params: URLSearchParams, query: string, changed: () => void) => void}
   */
  let attach;

  class URLSearchParams {
    /** @type {string[][]} */
    #pairs;
    /** @type {(() => void) | undefined} */
    #changed;

    static {
      attach = (params, query, changed) => { params.#pairs = pairsOf(query); params.#changed = changed; };
    }

    /** @param {any} init */
    constructor(init = "") {
      if (Object(init) !== init) this.#pairs = pairsOf(text(init));
      else this.#pairs = Array.from(Symbol.iterator in init ? init : Object.entries(init), (/** @type {any} */ entry) => {
        const pair = typeof entry === "object" ? Array.from(entry, text) : [];
        if (pair.length !== 2) throw new TypeError("each entry of URLSearchParams must be [name, value]");
        return pair;
      });
    }

    get size() { return this.#pairs.length; }

    /** @param {string} name */
    get(name) {
      name = text(name);
      return this.#pairs.find((pair) => pair[0] === name)?.[1] ?? null;
    }

    /** @param {string} name */
    getAll(name) {
      name = text(name);
      return this.#pairs.filter((pair) => pair[0] === name).map((pair) => pair[1]);
    }

    /** @param {string} name @param {string} [value] */
    has(name, value) { return value === undefined ? this.get(name) !== null : this.getAll(name).includes(text(value)); }

    /** @param {string} name @param {string} value */
    append(name, value) {
      this.#pairs.push([text(name), text(value)]);
      this.#changed?.();
    }

    /** @param {string} name @param {string} value */
    set(name, value) {
      name = text(name);
      const first = this.#pairs.find((pair) => pair[0] === name);
      if (!first) return this.append(name, value);
      first[1] = text(value);
      this.#keep((pair) => pair === first || pair[0] !== name);
    }

    /** @param {string} name @param {string} [value] */
    delete(name, value) {
      name = text(name);
      this.#keep((pair) => pair[0] !== name || (value !== undefined && pair[1] !== text(value)));
    }

    /** @param {(pair: string[]) => boolean} wanted */
    #keep(wanted) {
      this.#pairs = this.#pairs.filter(wanted);
      this.#changed?.();
    }

    sort() {
      this.#pairs.sort((a, b) => (a[0] < b[0] ? -1 : +(a[0] > b[0])));
      this.#changed?.();
    }

    *entries() { for (let i = 0; i < this.#pairs.length; i++) yield this.#pairs[i].slice(); }
    *keys() { for (const pair of this) yield pair[0]; }
    *values() { for (const pair of this) yield pair[1]; }
    [Symbol.iterator]() { return this.entries(); }

    /** @param {Function} each @param {unknown} [self] */
    forEach(each, self) { for (const pair of this) each.call(self, pair[1], pair[0], this); }

    toString() { return this.#pairs.map((pair) => go.encodeForm(pair[0]) + "=" + go.encodeForm(pair[1])).join("&"); }
    get [Symbol.toStringTag]() { return "URLSearchParams"; }
  }

  /** @param {unknown} url @param {unknown} [base] */
  const parse = (url, base) => go.parseURL(text(url), base === undefined ? null : text(base));

  const names = ["href", "origin", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];
  const search = names.indexOf("search");

  class URL {
    /** @type {string[]} In the order of `names`. */
    #parts = [];
    /** @type {URLSearchParams | undefined} */
    #params;
    /** Whether #params has changed since #parts did. Writing each change through would be quadratic. */
    #stale = false;

    static {
      names.forEach((name, i) => Object.defineProperty(this.prototype, name, {
        configurable: true,
        enumerable: true,
        /** @this {URL} */
        get() { return this.#current()[i]; },
        set: name === "origin" ? undefined : /** @this {URL} */ function (value) {
          this.#take(name === "href" ? parse(value) : go.editURL(this.#current()[0], name, text(value)), value);
          if (this.#params && (name === "href" || i === search)) this.#attach(this.#params);
        },
      }));
    }

    /** @param {unknown} url @param {unknown} [base] */
    constructor(url, base) { this.#take(parse(url, base), url); }

    /** @param {unknown} url @param {unknown} [base] */
    static canParse(url, base) { return !!parse(url, base); }

    /** @param {unknown} url @param {unknown} [base] */
    static parse(url, base) { return parse(url, base) ? new URL(url, base) : null; }

    /** @param {string | undefined} parts @param {unknown} input */
    #take(parts, input) {
      if (!parts) {
        const hint = text(input)[0] === "/" ? '; a path needs a base, as in new URL(path, "https://example.com")' : "";
        throw new TypeError("Invalid URL" + hint);
      }
      this.#parts = parts.split("\n");
      this.#stale = false;
    }

    #current() {
      if (this.#stale) this.#take(go.editURL(this.#parts[0], "search", `${this.#params}`), "");
      return this.#parts;
    }

    /** @param {URLSearchParams} params */
    #attach(params) {
      attach(params, this.#parts[search], () => { this.#stale = true; });
      return params;
    }

    get searchParams() { return this.#params ??= this.#attach(new URLSearchParams()); }
    toString() { return this.#current()[0]; }
    toJSON() { return this.#current()[0]; }
    get [Symbol.toStringTag]() { return "URL"; }
  }

  return { URL, URLSearchParams };
})
