//go:build !cgo && (amd64 || arm64)

package confine

func cLibrary() []rule { return nil }
