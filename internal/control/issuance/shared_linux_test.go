package issuance

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

func TestControlsThatShareAStoreOrderOnce(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	url, key := testkit.Postgres(t), filepath.Join(t.TempDir(), "key")
	_ = w.db.Close()
	w.db = must(store.Open(t.Context(), url, key))
	other := must(store.Open(t.Context(), url, key))
	t.Cleanup(func() { _ = other.Close() })
	w.start()
	w.startOn(other)

	hosts := numbered(12, "a.example")
	w.write(func(tx *store.Tx) error {
		// A third control has died with this host.
		_ = tx.WantCertificates("a", time.Now(), store.Want{Host: hosts[0]})
		return tx.Lease(hosts[0], "dead", time.Now().Add(300*time.Millisecond))
	})
	for _, host := range hosts[1:] {
		w.want("a", host)
	}
	for _, host := range hosts {
		w.issued(host, ca)
	}
	if w.ordered(ca, 1, hosts...); ca.Requests(acmetest.Finalize) != len(hosts) {
		t.Errorf("%d orders were finalized", ca.Requests(acmetest.Finalize))
	}
}
