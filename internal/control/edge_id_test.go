package control

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAnEdgeIDIsItsFleetsOwnAndOutlastsARestore(t *testing.T) {
	t.Parallel()
	lost, other, fresh := open(t, Options{}), open(t, Options{}), open(t, Options{})
	for _, s := range []*Service{lost, other} {
		apply(t, s, puts(site("shop", "shop.test")), "created")
	}
	must(restoreFile(t, fresh, backupFile(t, lost), lost.store.Key(), ""))
	id := func(s *Service) string { return must(s.EdgeID(t.Context(), "shop")).ID }
	fed := translate.EdgeID(must(fresh.Feed(t.Context(), wire.FeedRequest{})).Seed, "shop", 0, 1)
	if id(fresh) != id(lost) || fed != id(lost) || id(other) == id(lost) {
		t.Errorf("it was %s; restored, it is %s, and %s for nodes; another fleet's is %s", id(lost), id(fresh), fed, id(other))
	}
}
