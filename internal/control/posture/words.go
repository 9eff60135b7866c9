package posture

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// The subjects that have no name.
const (
	theFleet   = "fleet"
	theControl = "control"
)

const day = 24 * time.Hour

// count reads "1 node" or "1,200 nodes".
func count(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// span words a length of time, rounded down.
func span(d time.Duration) string {
	switch {
	case d >= 3*day || d >= day && d%day == 0:
		return count(int(d/day), "day")
	case d >= 2*time.Hour:
		return count(int(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return count(int(d/time.Minute), "minute")
	}
	return count(int(max(d, 0)/time.Second), "second")
}

func (r *Review) ago(t time.Time) string { return span(r.now.Sub(t)) + " ago" }

// argument quotes a name for a shell, since a fix is there to be pasted.
func argument(name string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:"
	if name != "" && strings.Trim(name, safe) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// called words a zone or a site, which may have no name.
func called(kind, name string) string {
	if name == "" {
		return "the unnamed " + kind
	}
	return kind + " " + tenant.Quote(name)
}
