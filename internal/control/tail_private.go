package control

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file keeps the operator's side of a failure from a tenant's token. A tenant chooses its
// origins' names, so it could otherwise read the operator's private DNS in its own errors.

// disclose takes from a record what the tail's reader may not see.
func (c *claim) disclose(r *wire.RequestRecord) {
	switch {
	case c.Scope != wire.ScopeTenant:
	case r.Cause == "proxy_configuration_error", r.Cause == "proxy_internal_error" && r.Culprit == "edge":
		r.Detail = "the operator can see why" // such as a file of the node's, or a panic
	default:
		r.Detail = withoutPrivateAddresses(r.Detail, r.Origin)
	}
}

// discloseOrigins does the same for origins' last errors.
func discloseOrigins(scope wire.Scope, list wire.OriginList) {
	if scope != wire.ScopeTenant {
		return
	}
	for _, origin := range list.Items {
		for i := range origin.Nodes {
			origin.Nodes[i].LastError = withoutPrivateAddresses(origin.Nodes[i].LastError, origin.URL)
		}
	}
}

var addressLike = lazy.Regexp(`[0-9A-Fa-f:.]{3,}`)

// withoutPrivateAddresses hides every address that is not public, but one that the origin's URL spells out.
func withoutPrivateAddresses(text, origin string) string {
	var known netip.Addr
	if parsed, err := url.Parse(origin); err == nil {
		known, _ = netip.ParseAddr(parsed.Hostname())
	}
	return addressLike().ReplaceAllStringFunc(text, func(word string) string {
		bare := strings.TrimRight(word, ".:")
		beforePort, _, _ := strings.Cut(bare, ":")
		for _, spelt := range []string{word, bare, beforePort} {
			address, err := netip.ParseAddr(spelt)
			if err != nil {
				continue
			}
			if address.Unmap() == known.Unmap().WithZone("") || (egress.Policy{Restricted: true}).Check(address) == nil {
				break
			}
			return "(private)" + word[len(spelt):]
		}
		return word
	})
}
