package edge

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestACellShowsTheMemoryLimitOfItsOnlyTenant(t *testing.T) {
	t.Parallel()
	const cell, limit = 1, 64 << 20
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	data, err := translate.Image(&tenant.Document{
		Name: "a", Domains: []tenant.Domain{{Host: "a.test"}}, Origins: []tenant.Origin{{URL: "http://127.0.0.1:1"}},
		Limits: &tenant.Limits{Memory: limit},
	}, translate.Inputs{Version: 1})
	testkit.Check(t, err)
	img, err := image.Open(data)
	testkit.Check(t, err)
	server, a, here := NewServer(Options{Board: b, Seat: cell, Self: b.Seats[cell]}), Sealed(img), wire.Ruling{Cells: []int{cell}}
	for _, step := range []struct {
		rulings wire.Rulings
		want    int64
	}{{wire.Rulings{"a": here}, limit}, {wire.Rulings{"a": here, "b": here}, 0}} {
		b.Rulings.Write(step.rulings)
		if server.accountOf(a); server.Self.Load.MemoryLimit.Load() != step.want {
			t.Errorf("under %v the limit is %d, want %d", step.rulings, server.Self.Load.MemoryLimit.Load(), step.want)
		}
	}
}
