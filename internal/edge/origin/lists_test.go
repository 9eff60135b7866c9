package origin

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestANameCannotMoveIntoADeniedRange(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	resolver := new(slowResolver)
	denied := egress.NewLists(egress.List{Denies: true, Entries: []egress.Entry{{Range: netip.MustParsePrefix("127.0.0.2/31")}}})
	network := &Network{Resolver: resolver, Counters: new(board.Counters)}
	group, err := network.NewGroup("a", egress.Policy{Lists: denied}, probedGroup(t, server))
	testkit.Check(t, err)
	m := group.members[0]
	for _, step := range []struct {
		answer string
		want   error
	}{{"127.0.0.1", nil}, {"127.0.0.2", egress.ErrListed}, {"::ffff:127.0.0.3", egress.ErrListed}, {"127.0.0.1", nil}} {
		resolver.answer.Store(step.answer)
		m.pool.addresses.mu.Lock()
		m.pool.addresses.checked = time.Time{}
		m.pool.addresses.mu.Unlock()
		conn, _, failure := m.pool.get(time.Now(), need{timeout: testkit.Patience})
		if failure == nil {
			m.pool.put(conn)
		}
		if (failure == nil) != (step.want == nil) || failure != nil && !errors.Is(failure, step.want) {
			t.Errorf("at %s, the request got %v", step.answer, failure)
		}
		if err := group.Probe(m.probeKey).Run(testkit.Patience); !errors.Is(err, step.want) {
			t.Errorf("at %s, the probe got %v", step.answer, err)
		}
	}
}
