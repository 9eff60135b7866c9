(/** @param {Natives} go */ (go) => {
  /** @param {any} key */
  function keyOf(key) {
    if (typeof key === "string" || key instanceof Uint8Array) return key;
    if (key instanceof ArrayBuffer) return new Uint8Array(key);
    if (typeof key === "object" && (key?.kty || key?.keys) && typeof key.keys !== "function") return JSON.stringify({ ...key });
    throw new TypeError(`jwt.verify: the key must be a secret, PEM, a JWK or a set of JWKs, and is ${key == null ? key : "none of them"}`);
  }

  /**
   * A misspelt or undefined option would otherwise turn its check off unseen.
   * @param {any} options
   */
  function checksOf(options) {
    if (typeof options !== "object" || !options) throw new TypeError("jwt.verify: the options must be an object");
    /** @type {Record<string, unknown>} */
    const checks = {};
    for (const [name, value] of Object.entries(options)) {
      if (value == null) throw new TypeError(`jwt.verify: the option ${name} is ${value}`);
      if (name === "issuer" || name === "audience" || name === "algorithms") checks[name] = [value].flat();
      else if (name === "leeway") checks[name] = value;
      else if (name !== "onInvalid") throw new TypeError(`jwt.verify has no option ${name}; use issuer, audience, algorithms, leeway or onInvalid`);
      else if (typeof value !== "function") throw new TypeError("jwt.verify: onInvalid must be a function");
    }
    return JSON.stringify(checks);
  }

  return {
    jwt: {
      /** @param {unknown} token @param {unknown} key @param {JwtOptions} options */
      verify(token, key, options = {}) {
        const answer = go.verifyJWT(typeof token === "string" ? token : "", keyOf(key), checksOf(options));
        if (answer[0] === "{") return JSON.parse(answer);
        options.onInvalid?.(/** @type {JwtReason} */ (answer));
        return null;
      },
    },
  };
})
