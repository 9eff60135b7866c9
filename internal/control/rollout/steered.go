package rollout

import (
	"bytes"
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// steeredOtherwise reports whether DNS servers would be told something else of a node.
// Comparing JSON makes an empty list equal to none, as it is once stored.
func steeredOtherwise(before, after *wire.NodeStatus) bool {
	told := func(n *wire.NodeStatus) []byte {
		node, _ := n.FleetNode()
		text, _ := json.Marshal(node) // It was read from JSON.
		return text
	}
	return !bytes.Equal(told(before), told(after))
}
