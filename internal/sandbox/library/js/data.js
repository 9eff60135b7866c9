(/** @param {Natives} go */ (go) => {
  /** @param {boolean} secret */
  const reader = (secret) => /** @param {string} name */ (name) => go.entryText(secret, `${name}`);
  const get = reader(false);

  const kv = {
    get,
    /** @param {string} name */
    has: (name) => go.hasEntry(false, `${name}`),
    /** @param {string} name */
    json(name) {
      const text = get(name);
      try {
        return text === undefined ? text : JSON.parse(text);
      } catch (error) {
        throw error instanceof SyntaxError ? new SyntaxError(`the value of "${name}" in kv is not JSON: ${error.message}`) : error;
      }
    },
    keys(prefix = "") {
      const names = [];
      for (let name; typeof (name = go.entryName(false, `${prefix}`, names.length)) === "string";) names.push(name);
      return names;
    },
  };

  return { kv: Object.freeze(kv), secrets: Object.freeze({ get: reader(true) }) };
})
