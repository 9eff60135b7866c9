package translate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of a tenant's address sets. docs/conditions.md lists them.
const (
	maxAddressSets = 100
	maxSetEntries  = 2_000_000 // in all of them
)

func (t *translation) addressSets(d *tenant.Document) {
	if len(d.AddressSets) > maxAddressSets {
		t.fail("address_sets", "there are %d address sets, and a tenant may have %d; join some", len(d.AddressSets), maxAddressSets)
		return
	}
	if d.AddressSets == nil && t.partial {
		return
	}
	names, entries := slices.Sorted(maps.Keys(d.AddressSets)), 0
	t.setNames = append([]string{}, names...)
	for _, name := range names {
		path, set := tenant.KeyPath("address_sets", name), d.AddressSets[name]
		if !validName(strings.ToLower(name)) {
			t.fail(path, "%s is not a valid name for an address set; use 1 to %d letters, digits, dots, underscores and hyphens", tenant.Quote(name), maxName)
		}
		built := t.addressSet(path, &set)
		if !t.count(path, &entries, built.Entries(), maxSetEntries, "entries in its address sets") {
			return
		}
		compiled := built.Bytes()
		t.out.AddressSets = append(t.out.AddressSets, &fb.AddressSetT{Name: name, Compiled: compiled})
		t.grow(len(name) + len(compiled))
		t.need(image.NeedsClientFacts)
	}
}

func (t *translation) addressSet(path string, set *tenant.AddressSet) (built addrset.Builder) {
	for i := 0; i < len(set.Ranges) && !t.exhausted(); i++ {
		if err := built.Add(strings.TrimSpace(set.Ranges[i])); err != nil {
			t.fail(tenant.IndexPath(path+".ranges", i), "%v", err)
		}
	}
	if set.File != "" {
		t.fail(path+".file", `only the command line reads "file"; put the file's text in "list"`)
	}
	if err := built.Read(set.List); err != nil {
		t.fail(path+".list", "%v", err)
	}
	return built
}

// knownSet says what is wrong with a condition's name for an address set.
func (t *translation) knownSet(name string) error {
	switch _, known := slices.BinarySearch(t.setNames, name); {
	case known || t.setNames == nil:
		return nil
	case len(t.setNames) == 0:
		return errors.New(`the tenant has no address sets; add ` + tenant.Quote(name) + ` under "address_sets", or use "in_cidr" for a range`)
	}
	return fmt.Errorf("there is no address set %s; %s", tenant.Quote(name), suggestName(name, t.setNames, ""))
}
