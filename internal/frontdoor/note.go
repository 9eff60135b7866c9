package frontdoor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Level says how much a note matters.
type Level int

// The levels, from the gravest.
const (
	// Security is a protection that is, or may be, lost.
	Security Level = iota
	// Lost is anything else that is left out.
	Lost
	// Differs is what is carried over, but not exactly.
	Differs
)

func (l Level) String() string { return [...]string{"SECURITY", "not imported", "differs"}[l] }

// Note is something that did not carry over, with its place and its reason.
type Note struct {
	Level Level
	Pos   arm.Pos
	Text  string

	about *resource
}

func (n Note) String() string { return fmt.Sprintf("%s: %s: %s", n.Pos, n.Level, n.Text) }

// notebook keeps each note once, however often its subject is converted.
type notebook struct {
	notes []Note
	noted map[Note]bool
	mask  func(string) string
}

// masker returns what takes secrets out of a message, as they are or quoted.
func masker(secrets map[string]bool) func(string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(secrets), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, tenant.Quote(secret), "***", secret, "***")
	}
	return strings.NewReplacer(pairs...).Replace
}

func (b *notebook) add(n Note) {
	if n.Text = b.mask(n.Text); !b.noted[n] {
		b.noted[n], b.notes = true, append(b.notes, n)
	}
}

func (b *notebook) sortedNotes() []Note {
	return slices.SortedFunc(slices.Values(b.notes), func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column), cmp.Compare(a.Text, b.Text))
	})
}

// note takes the rest of a sentence that starts with the resource's name.
func (r *resource) note(level Level, at arm.Pos, format string, args ...any) {
	r.im.add(Note{level, at, r.String() + " " + fmt.Sprintf(format, args...), r})
}

// note is about p's resource, at p's place.
func (p *property) note(level Level, format string, args ...any) {
	p.owner.note(level, p.pos, format, args...)
}
