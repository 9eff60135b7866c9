(/** @param {Natives} go */ (go) => {
  class TextEncoder {
    get encoding() { return "utf-8"; }

    encode(text = "") { return go.encodeText(`${text}`.toWellFormed()); }

    /** @param {string} text @param {Uint8Array} into */
    encodeInto(text, into) {
      let bytes = this.encode(`${text}`.slice(0, into.length + 1)).subarray(0, into.length);
      bytes = bytes.subarray(0, bytes.length - go.unfinished(bytes));
      into.set(bytes);
      return { read: go.decodeText(bytes, false).length, written: bytes.length };
    }
  }

  class TextDecoder {
    #fatal;
    #ignoreBOM;
    /** @type {Uint8Array | undefined} The start of a character that a stream has yet to finish. */
    #held;
    #begun = false;

    /** @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
    constructor(label = "utf-8", options) {
      if (!["utf-8", "utf8", "unicode-1-1-utf-8"].includes(`${label}`.trim().toLowerCase())) {
        throw new RangeError(`TextDecoder knows only utf-8, not ${label}`);
      }
      this.#fatal = !!options?.fatal;
      this.#ignoreBOM = !!options?.ignoreBOM;
    }

    get encoding() { return "utf-8"; }
    get fatal() { return this.#fatal; }
    get ignoreBOM() { return this.#ignoreBOM; }

    /** @param {ArrayBuffer | ArrayBufferView} input @param {{stream?: boolean}} [options] */
    decode(input = new Uint8Array(), options) {
      if (input instanceof ArrayBuffer) input = new Uint8Array(input);
      if (!ArrayBuffer.isView(input)) throw new TypeError("decode takes a Uint8Array or an ArrayBuffer");
      let bytes = new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
      if (this.#held?.length) {
        const joined = new Uint8Array(this.#held.length + bytes.length);
        joined.set(this.#held);
        joined.set(bytes, this.#held.length);
        bytes = joined;
      }
      const begun = this.#begun, end = bytes.length - (options?.stream ? go.unfinished(bytes) : 0);
      this.#held = bytes.slice(end);
      this.#begun = !!options?.stream && (begun || end > 0);
      const text = go.decodeText(bytes.subarray(0, end), this.#fatal);
      return text[0] === "\uFEFF" && !begun && !this.#ignoreBOM ? text.slice(1) : text;
    }
  }

  return { TextEncoder, TextDecoder };
})
