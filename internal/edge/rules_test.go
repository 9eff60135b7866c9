package edge_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// statusOnly is a message.Responder that keeps a response's status.
type statusOnly struct {
	message.Responder
	status int
}

func (s *statusOnly) Head(r *message.Response) error { s.status = r.Status; return nil }
func (*statusOnly) Write([]byte) error               { return nil }
func (*statusOnly) End(message.Header) error         { return nil }
func (*statusOnly) Watch(sock.Watcher)               {}

// ruledSite serves a tenant whose route /r/* has 25 rules of 5 conditions, each failing at its
// last, and then these. It returns a function that prepares a GET, which returns its status.
func ruledSite(t testing.TB, rules string) (*board.Board, func(target string) func() int) {
	var table strings.Builder
	for i := range 25 {
		fmt.Fprintf(&table, `{"when": [{"field": "path", "begins_with": ["/r/"]}, {"field": "method", "equals": ["GET"]}, {"field": "query", "contains": ["q"]},
			{"field": "header", "name": "Accept", "ends_with": ["*"]}, {"field": "file_name", "equals": ["page%d"]}], "stop": true},`, i)
	}
	document, err := wire.ReadDocument(fmt.Appendf(nil, `{"name": "a", "domains": [{"host": "a.test"}], "rule_sets": {"s": [%s %s]},
		"routes": [{"respond": {"body": "a"}}, {"paths": ["/r/*"], "rule_sets": ["s"], "respond": {"body": "a"}}]}`, &table, rules))
	testkit.Check(t, err)
	data, err := translate.Image(document, translate.Inputs{Version: 1})
	testkit.Check(t, err)
	img, err := image.Open(data)
	testkit.Check(t, err)
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	self := b.Workers[0]
	loaded, err := edge.Load(img, &origin.Network{Stubbed: true})
	testkit.Check(t, err)
	server := edge.NewServer(edge.Options{Directory: oneTenant{tenant: loaded}, Board: b, Self: self, Trail: self.Crumbs.NewTrail(), Errors: self.Errors.NewLog()})
	testkit.Check(t, server.Taste(loaded, func() {}))
	handler := server.Handler(message.Peer{Addr: netip.MustParseAddrPort("192.0.2.1:1234")})
	return b, func(target string) func() int {
		client, request := new(statusOnly), &message.Request{
			Method: []byte("GET"), Host: []byte("a.test"), Target: []byte(target), Header: message.Header{message.NewField([]byte("Accept"), []byte("*/*"))},
		}
		return func() int { handler.Serve(request, client); return client.status }
	}
}

const busyRule = `{"then": [{"response_header": {"set": "X-Client", "value": "{client_ip}"}}, {"redirect": {"path": "/new/{url_path:seg1}"}}]}`

func TestRulesAllocateNothing(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector empties pools at random")
	}
	_, get := ruledSite(t, busyRule)
	request := get("/r/x?q")
	if allocations := testing.AllocsPerRun(500, func() { request() }); allocations != 0 || request() != 302 {
		t.Errorf("a request makes %v allocations, and gets %d", allocations, request())
	}
}

func TestRulesFailClosed(t *testing.T) {
	b, get := ruledSite(t, busyRule)
	rules, name := breaker.New(&b.Breakers, breaker.Rules, func() error { return nil }), board.NewName("a")
	testkit.Eventually(t, "the breaker opens", func() bool {
		rules.Fail(&name, errors.New("a fault"))
		return get("/r/x")() == 503
	})
	if status := get("/other")(); status != 200 {
		t.Errorf("a route with no rules answers %d", status)
	}
}

func BenchmarkRules(b *testing.B) {
	_, get := ruledSite(b, `{"stop": true}`)
	for name, target := range map[string]string{"none": "/s/x?q", "25 of 5": "/r/x?q"} {
		b.Run(name, func(b *testing.B) {
			for request := get(target); b.Loop(); {
				request()
			}
		})
	}
}
