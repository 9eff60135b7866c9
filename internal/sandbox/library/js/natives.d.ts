// The Go functions that parts call, as Natives in native.go names them.
interface Natives {
  logRoom(): number;
  log(level: number, text: string): void;

  parseURL(url: string, base: string | null): string | undefined;
  editURL(url: string, part: string, value: string): string | undefined;
  parseQuery(query: string): [string[], string[]];
  writeQuery(lists: string): string;

  btoa(text: string): string | undefined;
  atob(text: string): string | undefined;
  encodeText(text: string): Uint8Array;
  decodeText(bytes: Uint8Array, fatal: boolean): string;
  unfinished(bytes: Uint8Array): number;

  randomBytes(count: number): Uint8Array;
  randomUUID(): string;
  digest(algorithm: string, message: string | Uint8Array, key: string | Uint8Array | null): Uint8Array;
  sameBytes(a: string | Uint8Array, b: string | Uint8Array): boolean;
  verifyJWT(token: string, key: string | Uint8Array, options: string): string;

  hasEntry(secret: boolean, name: string): boolean;
  entryText(secret: boolean, name: string): string | undefined;
  entryName(secret: boolean, prefix: string, n: number): string | undefined;
}

interface String {
  toWellFormed(): string;
}
