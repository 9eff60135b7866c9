(/** @param {Natives} go */ (go) => {
  /** @param {unknown} value @param {string} what */
  function input(value, what) {
    if (typeof value === "string") return value.toWellFormed();
    if (value instanceof ArrayBuffer) return new Uint8Array(value);
    if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    throw new TypeError(`${what} must be a string or bytes, not ${value === null ? value : typeof value}`);
  }

  /** @param {string} encoding */
  function alphabet(encoding) {
    if (encoding === "base64" || encoding === "base64url") return encoding;
    throw new TypeError(`there is no encoding ${encoding}; use hex, base64 or base64url`);
  }

  class Hash {
    #algorithm;
    #key;
    /** @type {(string | Uint8Array)[]} They wait here for digest, where the memory limit counts them. */
    #pieces = [];

    /** @param {string} algorithm @param {string | Uint8Array | null} key */
    constructor(algorithm, key) {
      this.#algorithm = `${algorithm}`.toLowerCase().replace("-", "");
      this.#key = key?.slice() ?? null;
    }

    /** @param {unknown} data */
    update(data, encoding = "utf8") {
      let piece = input(data, "the data to hash").slice();
      if (typeof piece === "string" && encoding !== "utf8" && encoding !== "utf-8") {
        piece = encoding === "hex" ? Uint8Array.fromHex(piece) : Uint8Array.fromBase64(piece, { alphabet: alphabet(encoding) });
      }
      this.#pieces.push(piece);
      return this;
    }

    #message() {
      if (this.#pieces.length === 1) return this.#pieces[0];
      const pieces = this.#pieces.map((piece) => (typeof piece === "string" ? go.encodeText(piece) : piece));
      const message = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
      pieces.reduce((at, piece) => (message.set(piece, at), at + piece.length), 0);
      return message;
    }

    /** @param {string} [encoding] */
    digest(encoding) {
      const sum = go.digest(this.#algorithm, this.#message(), this.#key);
      if (encoding === undefined) return sum;
      return encoding === "hex" ? sum.toHex() : sum.toBase64({ alphabet: alphabet(encoding), omitPadding: encoding === "base64url" });
    }
  }

  return {
    crypto: {
      /** @param {any} array */
      getRandomValues(array) {
        if (!ArrayBuffer.isView(array) || !/int/i.test(/** @type {any} */ (array)[Symbol.toStringTag])) {
          throw new TypeError("getRandomValues takes an array of integers, such as a Uint8Array");
        }
        new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(go.randomBytes(array.byteLength));
        return array;
      },
      randomUUID: () => go.randomUUID(),
      /** @param {string} algorithm */
      createHash: (algorithm) => new Hash(algorithm, null),
      /** @param {string} algorithm @param {unknown} key */
      createHmac: (algorithm, key) => new Hash(algorithm, input(key, "the key of an HMAC")),
      /** @param {unknown} a @param {unknown} b */
      timingSafeEqual: (a, b) => a != null && b != null && go.sameBytes(input(a, "a value to compare"), input(b, "a value to compare")),
    },
  };
})
