package library

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// maxBytes is for the arguments of one call. It admits any of a tenant's values.
const maxBytes = sandbox.MaxData + 1<<20

// Native is a Go function for Parts to call. Arguments and results are nil, bool,
// float64, string or []byte, which is a Uint8Array there; a result may also be [][]string.
// It keeps no argument. An error is thrown as a TypeError with its text.
type Native func(host *Host, args []any) (any, error)

// Natives returns them by name. js/natives.d.ts has their signatures.
func Natives() map[string]Native {
	return map[string]Native{
		"logRoom": logRoom, "log": log,

		"parseURL": parseURL, "editURL": within(2*maxURL, editURL),
		"parseQuery": within(maxURL, parseQuery), "writeQuery": within(maxURL, writeQuery),

		"btoa": within(maxBytes, btoa), "atob": within(maxBytes, atob),
		"encodeText": within(maxBytes, encodeText), "decodeText": within(maxBytes, decodeText), "unfinished": unfinished,

		"randomBytes": randomBytes, "randomUUID": randomUUID,
		"digest": within(maxBytes, digest), "sameBytes": within(maxBytes, sameBytes), "verifyJWT": verifyJWT,

		"hasEntry": hasEntry, "entryText": entryText, "entryName": entryName,
	}
}

// within has a native refuse arguments of more than limit bytes.
func within(limit int, native Native) Native {
	return func(h *Host, args []any) (any, error) {
		if size(args) > limit {
			return nil, tooMuch(limit)
		}
		return native(h, args)
	}
}

func tooMuch(limit int) error { return fmt.Errorf("this call is limited to %d MiB", limit>>20) }

func size(args []any) (total int) {
	for i := range args {
		total += len(arg[string](args, i)) + len(arg[[]byte](args, i))
	}
	return total
}

// arg returns an argument, or the zero T where there is none of that type. Parts convert
// what scripts give them, so only a script that has changed the built-ins gets the zero.
func arg[T any](args []any, i int) (value T) {
	if i < len(args) {
		value, _ = args[i].(T)
	}
	return value
}

// bytesArg returns an argument that is bytes, or the UTF-8 of one that is a string.
func bytesArg(args []any, i int) []byte {
	if raw, ok := arg[any](args, i).([]byte); ok {
		return raw
	}
	return []byte(arg[string](args, i))
}
