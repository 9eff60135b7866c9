package store

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestASiteHasOnlyItsOwnLayers(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		folder := t.TempDir()
		s, err := Open(t.Context(), cmp.Or(url, filepath.Join(folder, "control.db")), filepath.Join(folder, "key"))
		check(t, err)
		defer s.Close()
		check(t, s.Write(t.Context(), func(tx *Tx) error {
			for _, n := range [][4]string{
				{"b", "here", "b:1", "key"}, {"a", "here", "a:1", "key"}, {"moved", "here", "m:1", "key"}, {"moved", "there", "m:1", "key"},
				{"siteless", "", "s:1", "key"}, {"alone", "", "", ""}, {"earlier-release", "here", "e:1", ""},
			} {
				check(t, tx.SaveNode(&Node{NodeStatus: wire.NodeStatus{Name: n[0], NodeInfo: wire.NodeInfo{Site: n[1], Peer: n[2], PeerKey: n[3]}}}))
			}
			for site, want := range map[string]string{"here": "[{a a:1 key } {b b:1 key }]", "": "[{siteless s:1 key }]", "nowhere": "[]"} {
				if got, err := tx.SiteMembers(site); err != nil || fmt.Sprint(got) != want {
					t.Errorf("site %q: got %v, %v; want %s", site, got, err, want)
				}
			}
			for query := range tx.prepared {
				if url == "" && strings.Contains(query, "WHERE layer_of") && !strings.Contains(fmt.Sprint(stepsOf(t, tx, query)), "SEARCH nodes USING INDEX nodes_by_site") {
					t.Errorf("the list does not come from its index: %v", stepsOf(t, tx, query))
				}
			}
			return nil
		}))
	})
}
