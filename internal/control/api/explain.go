package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/edge/explain"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// explainer answers POST /v1/explain, one request at a time.
type explainer struct {
	*server
	stage explain.Stage
}

func (s *server) explainRoutes() {
	e, queue := &explainer{server: s}, turns.Single(wire.ExplainWait)
	register(s, route{
		id: "explain", method: http.MethodPost, path: "/v1/explain", summary: "Show the route, rules and origin that a request would meet",
		body: reflect.TypeFor[wire.ExplainRequest](), maxBody: maxMessageBytes,
	}, func(ctx context.Context, in *applyInput) (*reply[*wire.Explanation], error) {
		var request wire.ExplainRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		var explanation *wire.Explanation
		err := queue.Do(ctx, ownTenant(ctx), func() (err error) {
			explanation, err = e.answer(ctx, request)
			return err
		})
		if known, ok := errors.AsType[*wire.Problem](err); ok {
			err = (*problem)(known)
		}
		return answer(explanation, err)
	})
}

// answer asks the node on this machine if there is one, since only a node knows its own
// ports, proxies and countries.
func (e *explainer) answer(ctx context.Context, request wire.ExplainRequest) (explanation *wire.Explanation, err error) {
	node, local := e.options.Node.(wire.Explainer)
	confined := ownTenant(ctx) != ""
	if local && !confined {
		return node.Explain(request)
	}
	host, err := request.Host()
	if err != nil {
		return nil, err
	}
	holder, err := e.control.HolderOf(ctx, host)
	if err = hideOthersHost(ctx, holder, err); err != nil {
		return nil, err
	}
	serving, err := e.control.Serving(ctx, holder)
	if err != nil {
		return nil, err
	}
	if local {
		explanation, err = node.Explain(request)
	} else {
		explanation, err = e.fromStore(serving, request)
	}
	if err != nil {
		return nil, err
	}
	// The node may still give the host to its last holder, or serve another version.
	if confined && len(explanation.Rules) > 0 && (serving.InheritsRules || explanation.Version != serving.Version) {
		explanation.HideRules()
	}
	if confined && explanation.WAF != nil && (serving.InheritsFirewall || explanation.Version != serving.Version) {
		explanation.HideFirewall()
	}
	return explanation, hideOthersHost(ctx, explanation.Tenant, nil)
}

func (e *explainer) fromStore(serving control.Serving, request wire.ExplainRequest) (*wire.Explanation, error) {
	data, err := translate.Sketch(serving.Document, serving.Version)
	if err != nil {
		return nil, err
	}
	explanation, err := e.stage.Explain(data, request)
	if err == nil && serving.Rolling {
		explanation.Notes = append(explanation.Notes, "A change is rolling out, so some nodes may serve another version; ask a node's admin address for its own.")
	}
	if err == nil && serving.Quarantined {
		explanation.Notes = append(explanation.Notes, "The tenant is quarantined: it answers 503 until its next change.")
	}
	return explanation, err
}
