package posture

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// tenantsNamed is how many tenants a template's finding names.
const tenantsNamed = 3

// ledger counts one check's findings, and keeps a page of them in whatever order they come.
type ledger struct {
	limit          int
	after, summary string

	// kept holds the earliest findings past after, and fewer than twice limit.
	kept []placed
	// shared holds templates' findings by place, until all their tenants have been seen.
	shared map[string]*wire.Finding
	// remaining counts the findings past after.
	remaining, errors, warnings, ignored int
	failed, warned                       bool
}

type placed struct {
	place string
	*wire.Finding
}

// placeOf sorts findings. Errors come first, and templates before tenants, by their spelling.
func placeOf(f *wire.Finding) string { return f.Severity + "," + f.Subject + "," + f.Part }

func isPlace(text string) bool {
	return strings.HasPrefix(text, wire.SeverityError+",") || strings.HasPrefix(text, wire.SeverityWarning+",")
}

func (l *ledger) add(f wire.Finding) {
	if known := f.State == wire.PostureFail; f.Severity == wire.SeverityError {
		l.errors, l.failed = l.errors+1, l.failed || known
	} else {
		l.warnings, l.warned = l.warnings+1, l.warned || known
	}
	if place := placeOf(&f); place > l.after {
		l.remaining++
		if l.kept = append(l.kept, placed{place, &f}); len(l.kept) >= 2*l.limit {
			l.trim()
		}
	}
}

// share adds a tenant to its template's finding.
func (l *ledger) share(f wire.Finding, name string) {
	place := placeOf(&f)
	if l.shared[place] == nil {
		l.shared[place] = new(f)
	}
	shared := l.shared[place]
	if shared.Tenants++; shared.Tenants <= tenantsNamed {
		shared.FirstTenants = append(shared.FirstTenants, name)
	}
}

func (l *ledger) trim() {
	slices.SortFunc(l.kept, func(a, b placed) int { return strings.Compare(a.place, b.place) })
	l.kept = l.kept[:min(len(l.kept), l.limit)]
}

func (l *ledger) close(id string) wire.PostureCheck {
	for _, f := range l.shared {
		l.add(*f)
	}
	l.trim()
	outcome := wire.PostureCheck{ID: id, State: l.state(), Errors: l.errors, Warnings: l.warnings, Ignored: l.ignored, Findings: []wire.Finding{}}
	for _, p := range l.kept {
		outcome.Findings = append(outcome.Findings, *p.Finding)
	}
	if l.remaining > l.limit {
		outcome.Next = l.kept[l.limit-1].place
	}
	if outcome.State == wire.PosturePass {
		outcome.Summary = l.summary
	}
	return outcome
}

func (l *ledger) state() string {
	switch {
	case l.failed:
		return wire.PostureFail
	case l.warned && l.errors == 0:
		return wire.PostureWarn
	case l.errors+l.warnings > 0:
		return wire.PostureUnknown
	case l.ignored > 0:
		return wire.PostureIgnored
	}
	return wire.PosturePass
}
