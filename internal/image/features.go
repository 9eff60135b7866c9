package image

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// A release ignores the fields that were added after it. Where that would be unsafe
// or wrong, the image names a feature in its needs, and such a release refuses it.
// The names never change.
const (
	// NeedsEgress marks an image whose restricted and egress fields must be obeyed.
	NeedsEgress = "egress"
	// NeedsRules marks one with rule sets, NeedsSigning one with signed URLs, and
	// NeedsTLSPolicy one with a TLS policy. Each may be all that guards something.
	NeedsRules     = "rules"
	NeedsSigning   = "signing"
	NeedsTLSPolicy = "tls_policy"
	// NeedsWAF marks one with a firewall, NeedsEgressLists one with allow or deny lists, and
	// NeedsClientFacts one whose conditions ask about address sets, bots, reputation or sizes.
	NeedsWAF         = "waf"
	NeedsEgressLists = "egress_lists"
	NeedsClientFacts = "client_facts"
	// NeedsActions marks one with edge actions, which may guard something too.
	NeedsActions = "actions"
	// NeedsTunnels marks one that names a tunnel, as an origin or in an egress list.
	NeedsTunnels = "tunnels"
)

// features lists those that this release has.
var features = []string{NeedsEgress, NeedsRules, NeedsSigning, NeedsTLSPolicy, NeedsWAF, NeedsEgressLists, NeedsClientFacts, NeedsActions, NeedsTunnels}

// ErrNewer is wrapped by the error for an image that only a later release can serve.
var ErrNewer = errors.New("the image is newer than this release")

// checkNeeds may panic, as the verifier does.
func checkNeeds(t *fb.Tenant, format uint32) error {
	require(format == formatFor(t.NeedsLength()), "its format does not fit its needs")
	for i := range t.NeedsLength() {
		if need := string(t.Needs(i)); !slices.Contains(features, need) {
			return fmt.Errorf("%w: it needs the feature %.64q; upgrade the node", ErrNewer, need)
		}
	}
	return nil
}

// formatFor returns the oldest format that can hold an image, so that a node
// that goes back to an earlier release can read all that it safely may.
func formatFor(needs int) uint32 {
	if needs == 0 {
		return 1
	}
	return Format
}
