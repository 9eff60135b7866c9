// Types for Bulkhead's edge actions. `bulkhead action types` prints this file.
// Use it with `"lib": ["es2022"]`: scripts have neither a browser's globals nor Node's.
//
//   /** @param {ActionEvent} event */
//   function handler(event) {
//     event.request.headers["x-hello"] = "world";
//     return event;
//   }

/** What a script's global `handler` is. */
type ActionHandler = (event: ActionEvent) => ActionEvent | Promise<ActionEvent>;

/** A handler changes its event and returns it. */
interface ActionEvent {
  request: ActionRequest;
  response: ActionResponse;
  /** The route's healthy origins. */
  readonly origin_data: readonly ActionOrigin[];
  /** Set `id` to that of an entry of `origin_data`. -1 leaves the choice to the edge. */
  origin: { id: number };
  /** 0 at the request hook, and 3 at the response hook. */
  readonly hook_point: 0 | 3;
  readonly context: ActionContext;
}

/** Headers by their lower-case names. Assign to add or change one, and `delete` to remove it. */
interface ActionHeaders {
  [name: string]: string | undefined;
}

/** Changes to it count only at the request hook. */
interface ActionRequest {
  /** It cannot change to CONNECT or TRACE, nor to or from HEAD. */
  method: string;
  /** The path, from its first slash. */
  uri: string;
  /** The query as it was sent, without its question mark. */
  query_string: string;
  headers: ActionHeaders;
}

interface ActionResponse {
  /**
   * At the request hook it begins as 0. Then 0, or 200 with no body, continues, and any other
   * status from 200 to 599 answers. At the response hook it begins as the response's.
   */
  response_code: number;
  headers: ActionHeaders;
  /** The value of one `Set-Cookie` header in each entry. */
  set_cookie_headers: string[];
  /** The body to answer with, or to replace the response's. Its default type is text/plain. */
  body?: string | Uint8Array;
}

interface ActionOrigin {
  /** It holds for this request only. */
  readonly id: number;
  /** The origin's host, with `:port` unless that is the scheme's own. */
  readonly name: string;
  readonly weight: number;
  readonly priority: number;
  readonly is_healthy: boolean;
}

/** Facts about the request as the client sent it. */
interface ActionContext {
  readonly client_ip: string;
  readonly client_port: string;
  /** The address of the connection, which is a proxy's if there is one. */
  readonly socket_ip: string;
  readonly server_port: string;
  /** In lower case, with no port. */
  readonly hostname: string;
  readonly http_method: string;
  /** Such as `HTTP/1.1`. */
  readonly http_version: string;
  readonly request_scheme: "http" | "https";
  /** The whole URL. */
  readonly request_uri: string;
  /** The path, with no leading slash. */
  readonly url_path: string;
  /** The path decoded, with no dot segments or repeated slashes. A guard should test this one. */
  readonly normal_path: string;
  readonly query_string: string;
  /** Such as `TLSv1.3`, and absent on a plain connection. */
  readonly ssl_protocol?: string;
  /** Two capital letters, where the country is known. */
  readonly country_code?: string;
  /** The same as `country_code`. */
  readonly geo_country?: string;
  readonly is_mobile: "0" | "1";
  /** UTC, as in `2027-01-31T09:30:00Z`. */
  readonly now: string;
  readonly request_id: string;
  readonly route: string;
  /** The names of the action and the version that are running. */
  readonly action: string;
  readonly action_version: string;
  readonly [name: string]: string | undefined;
}

/** Writes to the tenant's action log. A first argument may have `%s`, `%d`, `%i`, `%f`, `%o` and `%j`. */
declare const console: {
  debug(...values: unknown[]): void;
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
};

/** As in browsers. */
declare class URL {
  /** Throws a TypeError if the URL is invalid. */
  constructor(url: string | URL, base?: string | URL);
  /** Returns null if the URL is invalid. */
  static parse(url: string | URL, base?: string | URL): URL | null;
  static canParse(url: string | URL, base?: string | URL): boolean;
  href: string;
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  /** Changing it changes the URL. */
  readonly searchParams: URLSearchParams;
  hash: string;
  toString(): string;
  toJSON(): string;
}

/** As in browsers. `new URLSearchParams(event.request.query_string)` reads a request's query. */
declare class URLSearchParams {
  constructor(init?: string | Record<string, string> | Iterable<readonly string[]>);
  readonly size: number;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  sort(): void;
  forEach(each: (value: string, name: string, params: URLSearchParams) => void, self?: unknown): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
  toString(): string;
}

/** Decodes base64 to one character for each byte. Throws if the text is not base64. */
declare function atob(base64: string): string;

/** Encodes characters up to U+00FF as base64. Throws for any other. */
declare function btoa(latin1: string): string;

interface Uint8Array {
  toHex(): string;
  toBase64(options?: { alphabet?: "base64" | "base64url"; omitPadding?: boolean }): string;
}

interface Uint8ArrayConstructor {
  /** Throws a SyntaxError if the text is not hexadecimal. */
  fromHex(text: string): Uint8Array;
  /** Needs no padding. Throws a SyntaxError if the text is not in the alphabet. */
  fromBase64(text: string, options?: { alphabet?: "base64" | "base64url" }): Uint8Array;
}

/** Text to UTF-8. */
declare class TextEncoder {
  readonly encoding: "utf-8";
  encode(text?: string): Uint8Array;
  encodeInto(text: string, into: Uint8Array): { read: number; written: number };
}

/** UTF-8 to text. Bad bytes become U+FFFD, or with `fatal` a TypeError. */
declare class TextDecoder {
  constructor(label?: "utf-8" | "utf8", options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}

/** A string stands for its UTF-8. */
type ActionBytes = string | ArrayBuffer | ArrayBufferView;
type HashAlgorithm = "md5" | "sha1" | "sha256" | "sha384" | "sha512";
type HashEncoding = "hex" | "base64" | "base64url";

interface Hash {
  /** `encoding` says how a string is to be read. */
  update(data: ActionBytes, encoding?: "utf8" | HashEncoding): Hash;
  digest(): Uint8Array;
  digest(encoding: HashEncoding): string;
}

declare const crypto: {
  /** Fills an array of integers, of up to 65,536 bytes, from the system's secure source. */
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  /** A version 4 UUID. */
  randomUUID(): string;
  createHash(algorithm: HashAlgorithm): Hash;
  /** Throws if the key is undefined, as it is for a secret that does not exist. */
  createHmac(algorithm: HashAlgorithm, key: ActionBytes | undefined): Hash;
  /** Takes a time that depends only on the lengths. False if those differ, or if either value is missing. */
  timingSafeEqual(a: ActionBytes | null | undefined, b: ActionBytes | null | undefined): boolean;
};

/** A secret, a public key or certificate in PEM, or a JWK or set of JWKs as an object or as JSON. */
type JwtKey = string | Uint8Array | ArrayBuffer | Jwk | { keys: readonly Jwk[] };

interface Jwk {
  kty: string;
  kid?: string;
  [member: string]: unknown;
}

type JwtAlgorithm = `${"HS" | "RS" | "PS" | "ES"}${256 | 384 | 512}` | "EdDSA";

type JwtReason = "missing" | "malformed" | "key" | "algorithm" | "signature" | "expired" | "early" | "audience" | "issuer";

interface JwtOptions {
  /** `iss` must be this, or one of these. */
  issuer?: string | readonly string[];
  /** `aud` must have this, or one of these. */
  audience?: string | readonly string[];
  /** Narrows the algorithms that the key allows. */
  algorithms?: readonly JwtAlgorithm[];
  /** Seconds by which `exp` and `nbf` may be missed. Default: 0. */
  leeway?: number;
  /** Is told why, before `verify` returns null. */
  onInvalid?: (reason: JwtReason) => void;
}

interface JwtClaims {
  iss?: string;
  sub?: string;
  aud?: string | string[];
  exp?: number;
  nbf?: number;
  iat?: number;
  [claim: string]: unknown;
}

declare const jwt: {
  /**
   * Returns the claims of a valid token, and null for any other: no token makes it throw.
   * It throws a TypeError for a key or an option that is undefined or unusable.
   */
  verify(token: string | null | undefined, key: JwtKey | undefined, options?: JwtOptions): JwtClaims | null;
};

/** The tenant's `kv`. A name that it lacks gives undefined. */
declare const kv: {
  get(name: string): string | undefined;
  /** Parses the value as JSON, at each call. */
  json(name: string): any;
  has(name: string): boolean;
  /** The names, or those that begin with `prefix`, in order. */
  keys(prefix?: string): string[];
};

/** The tenant's `secrets`. A name that it lacks gives undefined. */
declare const secrets: {
  get(name: string): string | undefined;
};
