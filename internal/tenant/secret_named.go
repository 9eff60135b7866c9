package tenant

import (
	"maps"
	"slices"
	"strings"
)

// A secret with fewer bytes than leastHashed could be guessed from its hash, so its marker
// holds its name instead. A signing key's secret is never that short.
const (
	leastHashed       = 16
	shortMarkerPrefix = "redacted:short:"
)

func (s Secret) short() bool {
	return s.Value != "" && len(s.Value) < leastHashed && !IsRedacted(s.Value)
}

func (s Secret) marker(name string) string {
	if s.short() {
		return shortMarkerPrefix + name
	}
	return marker(s.Value)
}

func (d *Document) redactNamedSecrets() {
	d.Secrets = maps.Clone(d.Secrets)
	for name, secret := range d.Secrets {
		secret.Value = secret.marker(name)
		d.Secrets[name] = secret
	}
}

// RedactedAfter is Redacted for a comparison with before, which may be nil. It shows that
// a short secret has changed, which its marker alone would not.
func (d *Document) RedactedAfter(before *Document) *Document {
	c := d.Redacted()
	for name, shown := range c.Secrets {
		if before == nil || !strings.HasPrefix(shown.Value, shortMarkerPrefix) {
			continue
		}
		if old, had := before.Secrets[name]; had && old != d.Secrets[name] {
			c.Secrets[name] = Secret{Value: shown.Value + " (changed)"}
		}
	}
	return c
}

// BlindShortSecrets makes the short secrets that d gives differ from any that are stored,
// so that a dry run by one who may only read cannot confirm a guess.
func (d *Document) BlindShortSecrets() {
	d.Secrets = maps.Clone(d.Secrets)
	for name, secret := range d.Secrets {
		if secret.short() {
			d.Secrets[name] = Secret{Value: "(not compared)"}
		}
	}
}

// restoreNamedSecrets returns the problems that it was given, and its own.
func (d *Document) restoreNamedSecrets(stored *Document, problems []Problem) []Problem {
	byMarker := map[string]Secret{}
	if stored != nil && len(d.Secrets) > 0 {
		for name, secret := range stored.Secrets {
			byMarker[secret.marker(name)] = secret
		}
	}
	d.Secrets = maps.Clone(d.Secrets)
	for _, name := range slices.Sorted(maps.Keys(d.Secrets)) {
		switch secret, known := byMarker[d.Secrets[name].Value]; {
		case !IsRedacted(d.Secrets[name].Value):
		case known:
			d.Secrets[name] = secret
		case len(problems) < MaxProblems:
			problems = append(problems, Problem{KeyPath("secrets", name), notStored})
		}
	}
	return problems
}
