package egress

import (
	"errors"

	"github.com/bulkhead/bulkhead/internal/image"
)

// The fields that lists come from.
const (
	AllowField         = "egress.allow"
	DenyField          = "egress.deny"
	OperatorAllowField = "limits.egress_allow"
	OperatorDenyField  = "limits.egress_deny"
)

// Of returns the policy of an image, to which it keeps no reference.
func Of(img *image.Image) (p Policy, err error) {
	p = Policy{Restricted: img.Restricted(), Granted: img.Granted(), EdgeID: string(img.EdgeId()), OwnProbes: img.Restricted(), Lineage: img.Lineage()}
	stored := img.EgressLists(nil)
	if stored == nil {
		return p, nil
	}
	read := func(field string, denies bool, count int, text func(int) []byte) List {
		list := List{Field: field, Denies: denies, Entries: make([]Entry, count)}
		for i := range count {
			var bad error
			list.Entries[i], bad = ParseEntry(string(text(i)))
			err = errors.Join(err, bad)
		}
		return list
	}
	p.OwnProbes = p.OwnProbes || stored.OwnProbes()
	p.Lists = NewLists(
		read(OperatorDenyField, true, stored.OperatorDenyLength(), stored.OperatorDeny),
		read(DenyField, true, stored.DenyLength(), stored.Deny),
		read(OperatorAllowField, false, stored.OperatorAllowLength(), stored.OperatorAllow),
		read(AllowField, false, stored.AllowLength(), stored.Allow))
	return p, err
}
