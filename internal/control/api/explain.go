package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/edge/explain"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// explainRest is how many times as long as its last explanation took a tenant's token
// waits for the next, so that it gets a fifth of one core at most.
const explainRest = 4

// explainer answers POST /v1/explain, one request at a time.
type explainer struct {
	*server
	stage explain.Stage
	turn  chan struct{}

	mu sync.Mutex
	// busy has, for each tenant whose token is being answered or is resting, what closes when that ends.
	busy map[string]chan struct{}
}

func (s *server) explainRoutes() {
	e := &explainer{server: s, turn: make(chan struct{}, 1), busy: map[string]chan struct{}{}}
	register(s, route{
		id: "explain", method: http.MethodPost, path: "/v1/explain", summary: "Show the route, rules and origin that a request would meet",
		body: reflect.TypeFor[wire.ExplainRequest](), maxBody: maxMessageBytes,
	}, func(ctx context.Context, in *applyInput) (*reply[*wire.Explanation], error) {
		var request wire.ExplainRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		leave, err := e.await(ctx, ownTenant(ctx))
		if err != nil {
			return nil, err
		}
		defer leave()
		explanation, err := e.answer(ctx, request)
		if known, ok := errors.AsType[*wire.Problem](err); ok {
			err = (*problem)(known)
		}
		return answer(explanation, err)
	})
}

// await waits for the turn. A tenant's requests queue for it one at a time.
func (e *explainer) await(ctx context.Context, own string) (leave func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, wire.ExplainWait)
	defer cancel()
	tooBusy := newProblem(http.StatusTooManyRequests, "too many requests are waiting to be explained; try again shortly")
	for earlier := e.enter(own); earlier != nil; earlier = e.enter(own) {
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, tooBusy
		}
	}
	select {
	case e.turn <- struct{}{}:
	case <-ctx.Done():
		e.exit(own)
		return nil, tooBusy
	}
	began := time.Now()
	return func() {
		<-e.turn
		time.AfterFunc(explainRest*time.Since(began), func() { e.exit(own) })
	}, nil
}

// enter marks a tenant as busy, or returns what to wait for if it is. An operator never is.
func (e *explainer) enter(own string) (earlier chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if earlier = e.busy[own]; earlier == nil && own != "" {
		e.busy[own] = make(chan struct{})
	}
	return earlier
}

func (e *explainer) exit(own string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if own != "" {
		close(e.busy[own])
		delete(e.busy, own)
	}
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
