package shield

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestACheckHasTheEdgeIDAndObeysTheLists(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(wire.EdgeIDHeader) != "right" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	port := netip.MustParseAddrPort(server.Listener.Addr().String()).Port()
	k := &checker{network: &origin.Network{Counters: new(board.Counters)}}
	for _, c := range []struct {
		id, deny string
		want     bool
	}{{"right", "10.0.0.0/8", true}, {"wrong", "10.0.0.0/8", false}, {"right", "127.0.0.0/8", false}} {
		img, err := image.Open(image.Encode(&fb.TenantT{
			Name: "a", EdgeId: c.id, EgressLists: &fb.EgressListsT{Deny: []string{c.deny}},
			Domains: []*fb.DomainT{{Host: "a.test"}}, Routes: []*fb.RouteT{{}},
			Groups: []*fb.GroupT{{
				Timeout: int64(time.Minute), ConnectTimeout: int64(time.Minute), IdleTimeout: int64(time.Minute),
				Origins: []*fb.OriginT{{Url: server.URL, Host: "127.0.0.1", Port: port, Weight: 1}},
			}},
		}))
		testkit.Check(t, err)
		if got, _ := k.ask(img, findRoute(img, "")); got != c.want {
			t.Errorf("%+v: answering is %t", c, got)
		}
	}
}
