package control

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// A document that came from a file has two writers. The file wins, but for the
// domains that the API added one by one, and never without a word.

// loggedEdits is the most lost edits that one warning names.
const loggedEdits = 20

// keepAddedDomains extends a file's document with the domains that the API added.
// They go last, so that a problem's path still leads to its place in the file.
func (c *change) keepAddedDomains() {
	d := c.draft
	if c.source.Path == "" || len(d.edits.Added) == 0 {
		return
	}
	d.kept = without(slices.Clone(d.edits.Added), hostsOf(d.next))
	d.next.Domains = slices.Concat(d.next.Domains, slices.DeleteFunc(slices.Clone(d.stored.Domains), func(domain tenant.Domain) bool {
		_, kept := slices.BinarySearch(d.kept, domain.Host)
		return !kept
	}))
}

// recordEdits brings the record of the API's edits up to date with a change that
// is being written.
func (c *change) recordEdits(tx *store.Tx) error {
	d := c.draft
	edits := d.edits
	switch {
	case c.head.Source.Path == "":
		return nil
	case c.source.Path != "" || d.next == nil:
		if edits.Empty() {
			return nil
		}
		edits = store.Edits{Added: d.kept}
	case c.host == "":
		edits.Fields = with(edits.Fields, changedFields(d.stored, d.next)...)
	case slices.Contains(edits.Added, c.host):
	case indexOf(d.stored.Domains, c.host) < 0 && !slices.Contains(edits.Hosts, c.host):
		edits.Added = with(edits.Added, c.host)
	default:
		edits.Hosts = with(edits.Hosts, c.host)
	}
	edits.Added = without(slices.Clone(edits.Added), d.freed())
	return tx.SetEdits(c.ref, edits)
}

// warnOfLostEdits logs what of the API's work an accepted change has undone, if
// it came from a file or deleted a file's document.
func (s *Service) warnOfLostEdits(c *change) {
	d := c.draft
	var lost []string
	message := "a file overwrote changes made through the API"
	switch {
	case d.stored == nil:
	case d.next == nil:
		lost, message = d.edits.Added, "a deleted tenant had domains that were added through the API"
	case c.source.Path == "":
	case c.head.Source.Path == "":
		lost = changedFields(d.stored, d.next)
	case !d.edits.Empty():
		lost = d.overwritten()
	}
	if len(lost) == 0 {
		return
	}
	text := strings.Join(lost[:min(len(lost), loggedEdits)], ", ")
	if more := len(lost) - loggedEdits; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	s.logger.Warn(message, string(c.ref.Kind), c.ref.Name, "file", cmp.Or(c.source.Path, c.head.Source.Path), "lost", text)
}

// overwritten returns the edited fields and hosts in which next differs from stored.
func (d *draft) overwritten() []string {
	lost := slices.DeleteFunc(changedFields(d.stored, d.next), func(field string) bool { return !slices.Contains(d.edits.Fields, field) })
	before, after := domainsByHost(d.stored), domainsByHost(d.next)
	for _, host := range slices.Concat(d.edits.Hosts, d.edits.Added) {
		if !reflect.DeepEqual(before[host], after[host]) {
			lost = append(lost, host)
		}
	}
	return lost
}

// domainsByHost takes nil too.
func domainsByHost(d *tenant.Document) map[string][]tenant.Domain {
	if d == nil {
		return nil
	}
	byHost := make(map[string][]tenant.Domain, len(d.Domains))
	for _, domain := range d.Domains {
		byHost[domain.Host] = append(byHost[domain.Host], domain)
	}
	return byHost
}

// changedFields names the top-level fields in which two documents differ.
func changedFields(a, b *tenant.Document) (names []string) {
	x, y := reflect.ValueOf(*a), reflect.ValueOf(*b)
	for i := range x.NumField() {
		if !reflect.DeepEqual(x.Field(i).Interface(), y.Field(i).Interface()) {
			name, _, _ := strings.Cut(x.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// with returns a new sorted set that also has the items.
func with(set []string, items ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, items))))
}
