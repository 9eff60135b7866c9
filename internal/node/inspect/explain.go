package inspect

import (
	"fmt"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Explain implements wire.Explainer, with the image that the node serves.
func (n *Node) Explain(request wire.ExplainRequest) (*wire.Explanation, error) {
	host, err := request.Host()
	if err != nil {
		return nil, err
	}
	place, failure := n.places.Find([]byte(host))
	if failure != nil {
		status := failure.Cause.Status()
		detail := fmt.Sprintf("no tenant serves %s on this node, so it answers %d; add it to a tenant's domains, or wait for its rollout", host, status)
		return nil, &wire.Problem{Title: http.StatusText(status), Status: status, Detail: detail}
	}
	data, err := n.store.Read(place.Tenant)
	if err != nil {
		return nil, fmt.Errorf("the node cannot read tenant %s: %w", place.Tenant, err)
	}
	explanation, err := n.stage.Explain(data, request)
	if err == nil && n.store.Quarantined(place.Tenant) != "" {
		explanation.Notes = append(explanation.Notes, "The tenant is quarantined: it answers 503 until its next change.")
	}
	return explanation, err
}
