package control

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The earlier control stored shop as "1" and then "2", did the same to the template of
// heir, and deleted gone.
func TestATenantsChangesSpanTwoVersionsOfControl(t *testing.T) {
	data := t.TempDir()
	db := must(sql.Open("sqlite", filepath.Join(data, databaseFile)))
	must(db.Exec(string(must(os.ReadFile("testdata/schema2/control.sql")))))
	check(t, db.Close())
	s := open(t, Options{Data: data, KeyFile: "testdata/schema2/test.key", Settled: true})
	// The one node of that time takes its place again.
	f := &fakeFleet{t: t, s: s, nodes: []*fakeNode{newFakeNode("local", 0)}}
	f.settle()
	f.says("shop", "2")
	f.says("heir", "2")
	f.says("gone", "-")
	if shop := f.nodes[0].serving["shop"]; !shop.Good || shop.Managed["shop.test"].Key == "" {
		t.Errorf("got %+v", shop.Entry)
	}

	f.land(saying("shop", "3", "shop.test"))
	f.stores(wire.TenantRef("shop"), 3)
	f.fault(0, "shop", wire.FailedCrashing)
	f.says("shop", "2")
	f.stores(wire.TenantRef("shop"), 2)
	f.fault(0, "shop", wire.FailedCrashing)
	f.says("shop", "1")

	f.land(templateSaying("3"))
	f.fault(0, "heir", wire.FailedCrashing)
	f.says("heir", "2")
	f.land(saying("gone", "back"))
	f.stores(wire.TenantRef("gone"), 3)
}

// While several controls are upgraded one by one, an older one meets what a newer has written.
func TestAFieldFromANewerControlIsNeverDropped(t *testing.T) {
	withFleet(t, nil, func(f *fakeFleet) {
		ctx, ref := context.Background(), wire.TenantRef("shop")
		body := `{"name":"shop","domains":[{"host":"shop.example.com"}],"origins":[{"url":"http://192.0.2.1"}],"novelty":true}`
		check(f.t, f.s.roll(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
			written := must(tx.Append(store.Revision{Ref: ref, Body: []byte(body), Time: time.Now()}))
			return pass.Launch(rollout.Change{Name: ref.Name, Head: written})
		}))
		if _, err := f.s.PutDomain(ctx, "shop", site("", "more.example.com").Document.Domains[0], nil); err == nil || !strings.Contains(err.Error(), "novelty") {
			f.t.Errorf("an edit gave %v", err)
		}
		check(f.t, f.s.Report(ctx, "n", wire.Report{}))
		page := must(f.s.Feed(ctx, wire.FeedRequest{}))
		if _, err := page.Documents().Of(&page.Entries[0]); string(page.Entries[0].Tenant) != body || err == nil {
			f.t.Errorf("the feed has %s, which a node reads with %v", page.Entries[0].Tenant, err)
		}
	})
}
