package origin

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// everyNameIs resolves every name to one address.
type everyNameIs netip.Addr

func (a everyNameIs) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.Addr(a)}, nil
}

// probedGroup has one origin, by a name, at the port of a server.
func probedGroup(t *testing.T, server *httptest.Server) *fb.Group {
	at := netip.MustParseAddrPort(server.Listener.Addr().String())
	img, err := image.Open(image.Encode(&fb.TenantT{Name: "a", Groups: []*fb.GroupT{{
		Timeout: 1, ConnectTimeout: 1, Probe: &fb.ProbeT{Path: "/", Method: "GET", Interval: 1e9},
		Origins: []*fb.OriginT{{Url: "http://origin.test", Host: "origin.test", Port: at.Port(), Weight: 1}},
	}}}))
	testkit.Check(t, err)
	var config fb.Group
	img.Groups(&config, 0)
	return &config
}

func TestARestrictedTenantGainsNothingFromOthersConnectionsAndProbes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	config := probedGroup(t, server)
	network := &Network{Resolver: everyNameIs(netip.MustParseAddr("127.0.0.1")), Counters: new(board.Counters)}
	granted := func(text string) egress.Policy {
		return egress.Policy{Restricted: true, Granted: []netip.Prefix{netip.MustParsePrefix(text)}}
	}
	probes := map[uint64]bool{}
	for _, c := range []struct {
		policy egress.Policy
		want   error
	}{
		{egress.Policy{}, nil},
		{granted("127.0.0.0/8"), nil},
		{egress.Policy{Restricted: true}, egress.ErrPrivate},
		{granted("10.0.0.0/8"), egress.ErrPrivate},
	} {
		group, err := network.NewGroup("a", c.policy, config)
		testkit.Check(t, err)
		m := group.members[0]
		if probes[m.probeKey] {
			t.Errorf("%v shares a probe", c.policy)
		}
		probes[m.probeKey] = true
		if err := group.Probe(m.probeKey).Run(testkit.Patience); !errors.Is(err, c.want) {
			t.Errorf("%v: the probe got %v", c.policy, err)
		}
		conn, _, failure := m.pool.get(time.Now(), need{timeout: testkit.Patience})
		if (failure == nil) != (c.want == nil) || failure != nil && !errors.Is(failure, c.want) {
			t.Errorf("%v: the request got %v", c.policy, failure)
		}
		if failure == nil {
			m.pool.put(conn)
		}
	}
}
