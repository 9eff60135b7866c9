package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Overtaken is the state, in a history, of a version that a newer one replaced before it was live.
const Overtaken RolloutState = "overtaken"

// History is GET /v1/tenants/{name}/history?after=VERSION&limit=N, and the same for a
// template. Items are newest first. With ?version=N it has that one, with its Document.
type History struct {
	Ref
	Items []Version `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Version is one version of a document, and what became of it.
type Version struct {
	Version uint64    `json:"version"`
	Rollout string    `json:"rollout"`
	Created time.Time `json:"created"`
	// Landed is when it became live everywhere, if it did.
	Landed time.Time `json:"landed,omitzero"`
	// Actor is the token or the file that made it, and Note says how, unless by a plain write.
	Actor string `json:"actor,omitempty"`
	Note  string `json:"note,omitempty"`
	// State stays Live when a newer version takes over. Reason is why it failed.
	State   RolloutState `json:"state"`
	Reason  string       `json:"reason,omitempty"`
	Deleted bool         `json:"deleted,omitempty"`
	// Stored marks the version that edits start from, and Serving the last to reach every stage.
	Stored        bool `json:"stored,omitempty"`
	Serving       bool `json:"serving,omitempty"`
	Quarantined   bool `json:"quarantined,omitempty"`
	LastKnownGood bool `json:"last_known_good,omitempty"`
	// Document has its private keys redacted.
	Document *tenant.Document `json:"document,omitempty"`
}

// RollbackRequest is the optional body of POST /v1/tenants/{name}/rollback, and of the
// same for a template.
type RollbackRequest struct {
	// To is the version to return to. 0 is the one that was live before.
	To     uint64 `json:"to,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Rollback is what became of one document in a rollback.
type Rollback struct {
	Result
	// To is the version whose content it gets, and 0 where it is deleted.
	To uint64 `json:"to,omitempty"`
	// File is the file that `run` had the document from, if any.
	File string `json:"file,omitempty"`
}

// RollbackAllRequest is the body of POST /v1/rollback.
type RollbackAllRequest struct {
	// To is a time as ParseMoment reads it, in UTC unless it has a zone.
	To     string `json:"to"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Confirm is how many tenants the caller agrees to delete. Without it, a rollback
	// that would delete many is refused with status 409.
	Confirm int `json:"confirm,omitempty"`
}

// RollbackAllResponse answers POST /v1/rollback.
type RollbackAllResponse struct {
	// To is the exact time, as the next request can give it.
	To string `json:"to"`
	// Deletes counts the tenants that did not exist then.
	Deletes int `json:"deletes"`
	// Results has those of the documents that have had a version since. In a dry run,
	// the first MaxDifferences have Before and After.
	Results []Rollback `json:"results"`
}

// MaxDifferences bounds the documents that a dry run of POST /v1/rollback shows.
const MaxDifferences = 100

// ManyTenants reports whether deleting some of all the tenants needs to be confirmed.
func ManyTenants(deleted, all int) bool { return deleted > FewTenants || deleted > 0 && deleted >= all }

// FewTenants is the most that are deleted without a question, while others stay.
const FewTenants = 4

// MomentLayout writes a time that ParseMoment reads back exactly.
const MomentLayout = "2006-01-02T15:04:05.000Z07:00"

// ParseMoment reads an RFC 3339 time, whose seconds or zone may be left out; a date;
// Unix seconds; or a duration, which means that long before now.
func ParseMoment(text string, now time.Time, zone *time.Location) (time.Time, error) {
	const year2001 = 1_000_000_000
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(strings.TrimSpace(strings.TrimSuffix(text, "ago"))); err == nil && text != "0" {
		return now.Add(-ago.Abs()), nil
	}
	if seconds, err := strconv.ParseUint(strings.TrimPrefix(text, "@"), 10, 37); err == nil && seconds >= year2001 {
		return time.Unix(int64(seconds), 0), nil
	}
	spelt := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if at, err := time.ParseInLocation(time.DateOnly+clock+offset, spelt, zone); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time; write one such as 2025-10-29T15:40:00Z, or 10m for ten minutes ago", text)
}
