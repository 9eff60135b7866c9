(/** @param {Natives} go */ (go) => {
  /** @param {string} message @returns {never} */
  function refuse(message) {
    throw Object.defineProperty(new Error(message), "name", { value: "InvalidCharacterError" });
  }

  return {
    /** @param {unknown} text */
    atob: (text) => go.atob(`${text}`) ?? refuse('the text is not base64; for base64url, use Uint8Array.fromBase64(text, {alphabet: "base64url"})'),
    /** @param {unknown} text */
    btoa: (text) => go.btoa(`${text}`) ?? refuse("btoa takes only Latin-1; for any text, use new TextEncoder().encode(text).toBase64()"),
  };
})
