package shield

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func sealKeeper(t *testing.T, data string) *Shield {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	s := &Shield{child: &node.Child{Board: b, Logger: slog.New(slog.DiscardHandler)}, store: store.Open(data), writing: new(sync.Mutex)}
	s.ledger, _ = openLedger(s.store)
	return s
}

func TestEachReleaseLiftsOneQuarantine(t *testing.T) {
	t.Parallel()
	s := sealKeeper(t, t.TempDir())
	keep := func() (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var keeper sync.WaitGroup
		keeper.Go(func() { s.keepSeals(ctx) })
		return func() { cancel(); keeper.Wait() }
	}
	shows := func(want string) {
		t.Helper()
		testkit.Eventually(t, "the bulletin has "+want, func() bool {
			var sealed map[string]string
			_, ok := s.child.Board.Sealed.Read(&sealed)
			return ok && fmt.Sprint(sealed) == want
		})
	}
	testkit.Check(t, s.store.Quarantine("a", "first"))
	testkit.Check(t, s.store.Quarantine("b", "other"))
	stop := keep()
	shows("map[a:first b:other]")
	s.child.Board.Mandates.Write(wire.Mandates{"a": {ID: "1"}, "b": {ID: "2", Hold: true}})
	shows("map[b:other]")
	stop()

	testkit.Check(t, s.store.Quarantine("a", "again"))
	s.child.Board.Mandates.Write(wire.Mandates{"a": {ID: "1"}, "b": {ID: "3"}})
	defer keep()()
	shows("map[a:again]")
	s.child.Board.Mandates.Write(wire.Mandates{"a": {ID: "4"}})
	shows("map[]")
}

func TestTheLongestReasonsFitTheBulletin(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s, folder := sealKeeper(t, data), filepath.Join(data, "node", "quarantine")
	testkit.Check(t, os.MkdirAll(folder, 0o700))
	for i := range maxSealed + 1 {
		testkit.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%063d", i)), []byte(strings.Repeat("<", 1024)), 0o600))
	}
	s.showSeals()
	var sealed map[string]string
	if s.child.Board.Sealed.Read(&sealed); len(sealed) != maxSealed {
		t.Errorf("the bulletin has %d tenants", len(sealed))
	}
}
