package translate

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxListEntries = 1000

func (t *translation) egressLists(d *tenant.Document) {
	if d.Egress == nil && d.Limits == nil {
		return
	}
	own, limits := cmp.Or(d.Egress, new(tenant.Egress)), cmp.Or(d.Limits, new(tenant.Limits))
	t.report(tenant.OutOfRange("egress", own))
	out, before := &fb.EgressListsT{OwnProbes: own.IDVersion > 0}, len(t.problems)
	lists := egress.NewLists(
		t.egressList(egress.OperatorDenyField, true, limits.EgressDeny, &out.OperatorDeny),
		t.egressList(egress.DenyField, true, own.Deny, &out.Deny),
		t.egressList(egress.OperatorAllowField, false, limits.EgressAllow, &out.OperatorAllow),
		t.egressList(egress.AllowField, false, own.Allow, &out.Allow))
	if lists != nil || out.OwnProbes {
		t.out.EgressLists = out
	}
	if lists != nil && len(t.problems) == before {
		t.need(image.NeedsEgressLists)
		t.refuseListed(d, lists)
	}
}

func (t *translation) egressList(field string, denies bool, texts []string, out *[]string) egress.List {
	list := egress.List{Field: field, Denies: denies}
	if len(texts) > maxListEntries {
		t.fail(field, "there are %d entries, and a list may have %d; join them into wider ranges or wildcards", len(texts), maxListEntries)
		return list
	}
	if texts != nil && len(texts) == 0 && !denies {
		t.fail(field, `the list is empty, so it would allow no origin; list what is allowed, or "*" for anything`)
	}
	for i, text := range texts {
		entry, err := egress.ParseEntry(text)
		if err != nil {
			t.fail(tenant.IndexPath(field, i), "%v", err)
			continue
		}
		if entry.Tunnel != "" {
			t.need(image.NeedsTunnels)
		}
		list.Entries, *out = append(list.Entries, entry), append(*out, entry.String())
		t.grow(len(entry.Name) + len(entry.Tunnel))
	}
	return list
}

// refuseListed reports the origins that the lists forbid whatever DNS says.
func (t *translation) refuseListed(d *tenant.Document, lists *egress.Lists) {
	for path, origin := range addressedOrigins(d, false) {
		if isTunnel(origin) {
			if reason := lists.CheckTunnel(origin.Host); reason != nil {
				t.fail(path, "%s is %v; use another origin, or change that list", origin.Url, reason)
			}
			continue
		}
		addresses := knownAddresses(origin.Host)
		if addresses == nil {
			addresses = []netip.Addr{{}}
		}
		var reason error
		if !slices.ContainsFunc(addresses, func(address netip.Addr) bool {
			reason = lists.Check(origin.Host, address, origin.Port)
			return reason == nil
		}) {
			t.fail(path, "%s is %v; use another origin, or change that list", joinAuthority(origin.Host, origin.Port), reason)
		}
	}
}
