package control

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestADeadNodesLastWordIsNotShownAsTrue(t *testing.T) {
	withFleet(t, nil, func(f *fakeFleet) {
		ctx := f.t.Context()
		report := wire.Report{NodeInfo: wire.NodeInfo{Workers: 1, ShardSize: 1}, Workforce: &wire.Workforce{
			Seats:  []wire.Seat{{Health: wire.SeatBusy, CPU: 60}, {Role: "cell", Index: 1, Health: wire.SeatHealthy}},
			Sick:   []wire.Seat{{Role: "link", Health: wire.SeatDown}},
			Seated: []wire.Seated{{Tenant: "shop", State: wire.Quarantined, Cells: []int{1}}},
		}}
		check(f.t, f.s.Report(ctx, "z", report))
		f.clock.Add((wire.NodeTimeout + time.Second).Milliseconds())
		picture := must(f.s.Picture(ctx, wire.PictureQuery{}))
		if node := picture.Items[0]; len(node.Seats) != 1 || node.Seats[0] != (wire.Seat{Health: wire.SeatUnknown}) || node.Sick != nil ||
			picture.Apart != nil || picture.Total.Dead != 1 || picture.Total.Workers[wire.SeatUnknown] != 1 || len(picture.Total.Cells) != 0 {
			f.t.Errorf("got %+v", picture)
		}

		// A report that leaves the workforce out keeps it, unless the node was forgotten.
		report.Workforce = nil
		check(f.t, f.s.Report(ctx, "z", report))
		if node := must(f.s.Picture(ctx, wire.PictureQuery{})).Items[0]; len(node.Seats) != 2 || len(node.Sick) != 1 {
			f.t.Errorf("back again: %+v", node)
		}
		f.clock.Add((wire.NodeTimeout + time.Second).Milliseconds())
		check(f.t, f.s.Forget(ctx, "z"))
		check(f.t, f.s.Report(ctx, "z", report))
		if node := must(f.s.Picture(ctx, wire.PictureQuery{})).Items[0]; len(node.Seats) != 0 {
			f.t.Errorf("after it was forgotten: %+v", node)
		}
	})
}
