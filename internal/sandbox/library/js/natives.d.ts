// The Go functions that parts call, as Natives in library.go names them.
interface Natives {
  logRoom(): number;
  log(level: number, text: string): void;
}
