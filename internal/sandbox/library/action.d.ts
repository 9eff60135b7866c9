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

interface ActionRequest {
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
  /** The body to answer with. */
  body?: string | Uint8Array;
}

interface ActionOrigin {
  /** It holds for this request only. */
  readonly id: number;
  readonly name: string;
  readonly weight: number;
  readonly priority: number;
  readonly is_healthy: boolean;
}

/** Facts about the request. Any may be absent. */
interface ActionContext {
  readonly country_code?: string;
  readonly is_mobile?: string;
  readonly now?: string;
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
