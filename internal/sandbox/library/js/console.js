(/** @param {Natives} go */ (go) => {
  const maxDepth = 4;

  /** The line so far. Nothing more is looked at once it is longer than `room`. */
  let line = "", room = 0;

  /** @param {string} text */
  const put = (text) => { line += text.length > room ? text.slice(0, room + 1) : text; };

  /**
   * Strings are quoted but never escaped, so that the journal still finds a secret in one.
   * @param {any} value
   * @param {object[]} parents
   */
  function show(value, parents) {
    if (typeof value === "string") return put("'"), put(value), put("'");
    if (typeof value === "bigint") return put(value + "n");
    if (typeof value === "function") return put(`[Function ${value.name || "(anonymous)"}]`);
    if (typeof value !== "object" || value === null) return put(Object.is(value, -0) ? "-0" : String(value));
    if (parents.includes(value)) return put("[Circular]");
    try {
      showObject(value, [...parents, value]);
    } catch {
      put("[Unreadable]");
    }
  }

  /**
   * @param {any} value
   * @param {object[]} path
   */
  function showObject(value, path) {
    if (value instanceof Date) return put(isNaN(+value) ? "Invalid Date" : value.toISOString());
    if (value instanceof RegExp) return put(String(value));
    const kind = Object.getPrototypeOf(value)?.constructor?.name || "Object";
    if (path.length > maxDepth) return put(`[${kind}]`);
    if (value instanceof Error) return showError(value, path);
    if (kind !== "Object" && kind !== "Array") put(kind + " ");
    if (value[Symbol.toStringTag] === "URL") return show(value.href, path);
    if (value instanceof ArrayBuffer) value = new Uint8Array(value);
    if (value instanceof Map || value[Symbol.toStringTag] === "URLSearchParams") {
      return list("{}", value, ([key, item]) => (show(key, path), put(" => "), show(item, path)));
    }
    if (Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value)) {
      return list("[]", /** @type {any} */ (value), (item) => show(item, path));
    }
    showFields(value, path);
  }

  /**
   * @param {Error} error
   * @param {object[]} path
   */
  function showError(error, path) {
    put(String(error));
    const place = /at .*\.js:\d.*/.exec(error.stack ?? "");
    if (place) put(" " + place[0]);
    if (Object.keys(error).length) put(" "), showFields(error, path);
    if (error.cause !== undefined) put(", caused by "), show(error.cause, path);
  }

  /**
   * @param {object} value
   * @param {object[]} path
   */
  function showFields(value, path) {
    list("{}", Object.keys(value), (key) => {
      /^[A-Za-z_$][\w$]*$/.test(key) ? put(key) : show(key, path);
      put(": ");
      const field = Object.getOwnPropertyDescriptor(value, key);
      field?.get ? put("[Getter]") : show(field?.value, path);
    });
  }

  /**
   * @param {string} brackets
   * @param {Iterable<any>} items
   * @param {(item: any) => void} each
   */
  function list(brackets, items, each) {
    let first = true;
    put(brackets[0]);
    for (const item of items) {
      if (line.length > room) return;
      put(first ? " " : ", ");
      first = false;
      each(item);
    }
    put(first ? brackets[1] : " " + brackets[1]);
  }

  /** @param {unknown} value */
  const plain = (value) => (typeof value === "string" ? put(value) : show(value, []));

  /**
   * @param {string} verb
   * @param {any} value
   */
  function convert(verb, value) {
    try {
      if (verb === "s") plain(Array.isArray(value) || value?.toString === Object.prototype.toString ? value : String(value));
      else if (verb === "j") put(String(JSON.stringify(value)));
      else if (verb === "o" || verb === "O" || typeof value === "bigint") show(value, []);
      else if (verb !== "c") show(verb === "d" ? Number(value) : verb === "i" ? parseInt(value) : parseFloat(value), []);
    } catch {
      show(value, []);
    }
  }

  /** @param {unknown[]} values */
  function format(values) {
    let next = 0;
    if (values.length > 1 && typeof values[0] === "string" && values[0].includes("%")) {
      const pattern = values[0].slice(0, 4 * room);
      let done = 0;
      next = 1;
      for (let at = -1; line.length <= room && (at = pattern.indexOf("%", at + 1)) >= 0;) {
        const verb = pattern[at + 1];
        if (verb !== "%" && (next === values.length || !"sdifoOjc".includes(verb))) continue;
        put(pattern.slice(done, at));
        verb === "%" ? put(verb) : convert(verb, values[next++]);
        done = ++at + 1;
      }
      put(pattern.slice(done));
    }
    for (; next < values.length && line.length <= room; next++) {
      if (next) put(" ");
      plain(values[next]);
    }
  }

  /** @param {number} level */
  const writer = (level) => /** @param {unknown[]} values */ (...values) => {
    // A value's own code may log while it is being shown.
    const outer = line;
    room = go.logRoom();
    if (!room) return;
    line = "";
    format(values);
    go.log(level, line);
    line = outer;
  };

  return { console: { debug: writer(0), log: writer(1), info: writer(1), warn: writer(2), error: writer(3) } };
})
