package library

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// find takes whether to look among the secrets, and a name. It returns the entries from
// that name on, and whether the first has it.
func (h *Host) find(args []any) ([]sandbox.Pair, bool) {
	if h.data == nil {
		return nil, false
	}
	entries := h.data.KV
	if arg[bool](args, 0) {
		entries = h.data.Secrets
	}
	i, found := slices.BinarySearchFunc(entries, arg[string](args, 1), func(p sandbox.Pair, name string) int {
		return strings.Compare(p.Name, name)
	})
	return entries[i:], found
}

func hasEntry(h *Host, args []any) (any, error) {
	_, found := h.find(args)
	return found, nil
}

func entryText(h *Host, args []any) (any, error) {
	if entries, found := h.find(args); found {
		return entries[0].Value, nil
	}
	return nil, nil
}

// entryName takes find's arguments and a number n. It gives the nth name with that prefix, or nil.
func entryName(h *Host, args []any) (any, error) {
	entries, _ := h.find(args)
	if n := arg[float64](args, 2); n >= 0 && n < float64(len(entries)) {
		if name := entries[int(n)].Name; strings.HasPrefix(name, arg[string](args, 1)) {
			return name, nil
		}
	}
	return nil, nil
}
