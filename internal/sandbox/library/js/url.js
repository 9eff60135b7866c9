(/** @param {Natives} go */ (go) => {
  /** @param {unknown} value */
  const text = (value) => `${value}`.toWellFormed();

  /**
   * Gives parameters a URL's query, and a function to call when they change.
   * @type {(params: URLSearchParams, query: string, changed: () => void) => void}
   */
  let attach;

  // Names and values are two flat lists, which Go parses and writes in one call. A client
  // chooses how many there are, and a loop over them here takes several times as long.
  class URLSearchParams {
    /** @type {string[]} */
    #names = [];
    /** @type {string[]} */
    #values = [];
    /** @type {(() => void) | undefined} */
    #changed;

    static {
      attach = (params, query, changed) => { params.#parse(query); params.#changed = changed; };
    }

    /** @param {any} init */
    constructor(init = "") {
      if (Object(init) !== init) this.#parse(text(init));
      else for (const entry of Symbol.iterator in init ? init : Object.entries(init)) {
        const pair = typeof entry === "object" ? [...entry] : [];
        if (pair.length !== 2) throw new TypeError("each entry of URLSearchParams must be [name, value]");
        this.append(pair[0], pair[1]);
      }
    }

    /** @param {string} query */
    #parse(query) { [this.#names, this.#values] = query ? go.parseQuery(query) : [[], []]; }

    /** @param {number} from @param {string} name @param {string} [value] */
    #remove(from, name, value) {
      const names = this.#names, values = this.#values;
      let kept = names.indexOf(name, from);
      if (kept >= 0) {
        for (let i = kept; i < names.length; i++) {
          if (names[i] !== name || (value !== undefined && values[i] !== value)) names[kept] = names[i], values[kept++] = values[i];
        }
        names.length = values.length = kept;
      }
      this.#changed?.();
    }

    get size() { return this.#names.length; }

    /** @param {string} name */
    get(name) { return this.#values[this.#names.indexOf(text(name))] ?? null; }

    /** @param {string} name */
    getAll(name) {
      name = text(name);
      return this.#values.filter((_, i) => this.#names[i] === name);
    }

    /** @param {string} name @param {string} [value] */
    has(name, value) { return value === undefined ? this.get(name) !== null : this.getAll(name).includes(text(value)); }

    /** @param {string} name @param {string} value */
    append(name, value) {
      value = text(value);
      this.#names.push(text(name));
      this.#values.push(value);
      this.#changed?.();
    }

    /** @param {string} name @param {string} value */
    set(name, value) {
      const first = this.#names.indexOf(name = text(name));
      if (first < 0) return this.append(name, value);
      this.#values[first] = text(value);
      this.#remove(first + 1, name);
    }

    /** @param {string} name @param {string} [value] */
    delete(name, value) { this.#remove(0, text(name), value === undefined ? value : text(value)); }

    sort() {
      const names = this.#names, values = this.#values;
      const order = [...names.keys()].sort((a, b) => (names[a] < names[b] ? -1 : +(names[a] > names[b])));
      this.#names = order.map((i) => names[i]);
      this.#values = order.map((i) => values[i]);
      this.#changed?.();
    }

    *entries() { for (let i = 0; i < this.#names.length; i++) yield [this.#names[i], this.#values[i]]; }
    *keys() { for (const pair of this) yield pair[0]; }
    *values() { for (const pair of this) yield pair[1]; }
    [Symbol.iterator]() { return this.entries(); }

    /** @param {Function} each @param {unknown} [self] */
    forEach(each, self) { for (const pair of this) each.call(self, pair[1], pair[0], this); }

    toString() { return go.writeQuery(JSON.stringify([this.#names, this.#values])); }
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
