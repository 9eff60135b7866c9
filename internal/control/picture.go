package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// apartListed bounds wire.Picture.Apart.
const apartListed = 20

// Picture returns the health of the fleet's processes. An actor that is confined to a tenant
// gets that tenant's seats, and nothing of the others.
func (s *Service) Picture(ctx context.Context, q wire.PictureQuery) (wire.Picture, error) {
	own := ActorOf(ctx).Tenant
	picture := wire.Picture{Tenant: cmp.Or(own, q.Tenant), Sites: []wire.SiteTally{}, Total: newTally()}
	if q.Tenant != "" && q.Tenant != picture.Tenant {
		return picture, notFound(wire.TenantRef(q.Tenant))
	}
	if picture.Tenant != "" {
		confined, err := s.confinementOf(ctx, picture.Tenant)
		if err != nil {
			return picture, err
		}
		picture.Stopped = confined.stopped
	}
	layers, err := s.layers(ctx)
	if err != nil {
		return picture, err
	}
	rows, widest := countLayers(&picture, layers, q.Site, own != "")
	picture.Matching, picture.Limit = len(rows), min(pageSize(q.Limit), wire.MaxPictureSeats/widest)
	rows = rows[min(max(q.Offset, 0), len(rows)):]
	rows = rows[:min(len(rows), picture.Limit)]
	picture.Items = make([]wire.NodePicture, len(rows))
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			picture.Items[i], err = rows[i].draw(tx)
		}
		return err
	})
	return picture, err
}

func newTally() wire.FleetTally {
	return wire.FleetTally{Workers: map[wire.SeatHealth]int{}, Cells: map[wire.SeatHealth]int{}}
}

// pictureRow is a layer as one picture has it.
type pictureRow struct {
	*layer
	// shard and seated are those of the picture's tenant. With confined, nothing else may be shown.
	shard    []int
	seated   wire.Seated
	confined bool
	// worst and ailing rank it: the rank of its worst seat, and how many are not healthy.
	worst, ailing int
}

// countLayers counts all layers into a picture. It returns those of a site, or of all, worst
// first, and the most workers that any of them has.
func countLayers(picture *wire.Picture, layers []layer, site string, confined bool) (rows []pictureRow, widest int) {
	apart, widest := map[wire.TenantApart]int{}, 1
	for i := range layers {
		row, serves := pictureRow{layer: &layers[i], confined: confined}, picture.Tenant == "" || layers[i].Standby == 0
		if picture.Tenant != "" {
			row.shard, row.seated = row.shardOf(picture.Tenant), row.seating(picture.Tenant)
		}
		if confined && !serves {
			continue
		}
		if n := len(picture.Sites); n == 0 || picture.Sites[n-1].Site != row.Site {
			picture.Sites = append(picture.Sites, wire.SiteTally{Site: row.Site, FleetTally: newTally()})
		}
		row.count(&picture.Total)
		row.count(&picture.Sites[len(picture.Sites)-1].FleetTally)
		for _, seated := range row.visibleSeated() {
			apart[wire.TenantApart{Tenant: seated.Tenant, State: seated.State}]++
		}
		if serves && (site == "" || row.in(site)) {
			row.rank(picture.Tenant != "")
			rows, widest = append(rows, row), max(widest, row.Workers)
		}
	}
	slices.SortStableFunc(rows, func(a, b pictureRow) int { return cmp.Or(b.worst-a.worst, b.ailing-a.ailing) })
	for item, nodes := range apart {
		item.Nodes = nodes
		picture.Apart = append(picture.Apart, item)
	}
	// Backwards, the standings are suspected, quarantined and expanded: the newest trouble first.
	slices.SortFunc(picture.Apart, func(a, b wire.TenantApart) int {
		return cmp.Or(cmp.Compare(b.State, a.State), strings.Compare(a.Tenant, b.Tenant))
	})
	picture.MoreApart = max(len(picture.Apart)-apartListed, 0)
	picture.Apart = picture.Apart[:len(picture.Apart)-picture.MoreApart]
	return rows, widest
}

// owns reports whether a seat is in the shard of the picture's tenant, or is one of its cells.
func (r *pictureRow) owns(index int) bool {
	_, inShard := slices.BinarySearch(r.shard, index)
	return inShard || slices.Contains(r.seated.Cells, index)
}

// tally counts the row's seats by the rank of their health: all, or only the tenant's.
func (r *pictureRow) tally(onlyOwned bool) (workers, cells []int) {
	workers, cells = make([]int, len(wire.SeatHealths)), make([]int, len(wire.SeatHealths))
	for index := range len(r.Marks) {
		rank, exists := r.Rank(index)
		if r.State == wire.NodeDead {
			rank, exists = wire.SeatUnknown.Rank(), index < r.Workers
		}
		switch {
		case !exists, onlyOwned && !r.owns(index):
		case index < r.Workers:
			workers[rank]++
		default:
			cells[rank]++
		}
	}
	return workers, cells
}

func (r *pictureRow) count(t *wire.FleetTally) {
	one := map[bool]int{true: 1}
	t.Nodes++
	t.Dead += one[r.State == wire.NodeDead]
	t.Drained += one[r.Drained]
	t.Standby += one[r.Standby != 0]
	if !r.confined && r.State != wire.NodeDead {
		t.Unfit += one[r.State == wire.NodeUnfit]
		t.Sick += len(r.Sick)
	}
	workers, cells := r.tally(r.confined)
	for rank, health := range wire.SeatHealths {
		if workers[rank] > 0 {
			t.Workers[health] += workers[rank]
		}
		if cells[rank] > 0 {
			t.Cells[health] += cells[rank]
		}
	}
}

// rank passes over busy seats, or the order would change every second.
func (r *pictureRow) rank(onlyOwned bool) {
	workers, cells := r.tally(onlyOwned)
	for rank := range workers {
		if count := workers[rank] + cells[rank]; count > 0 && rank > wire.SeatBusy.Rank() {
			r.worst, r.ailing = rank, r.ailing+count
		}
	}
	switch {
	case r.State == wire.NodeDead:
		r.worst = wire.SeatUnknown.Rank()
	case len(r.seated.Cells) > 0, !onlyOwned && (r.State == wire.NodeUnfit || len(r.Sick) > 0 || len(r.Seated) > 0):
		r.worst = max(r.worst, wire.SeatRestarted.Rank())
	case r.Drained:
		r.worst = max(r.worst, wire.SeatDraining.Rank())
	}
}

// visibleSeated does not tell a tenant that it is a suspect, as incidents do not.
func (r *pictureRow) visibleSeated() []wire.Seated {
	switch own := r.seated; {
	case r.State == wire.NodeDead, r.confined && own.Tenant == "":
		return nil
	case r.confined:
		if own.State == wire.Suspected {
			own.State = ""
		}
		return []wire.Seated{own}
	}
	return r.Seated
}

func (r *pictureRow) draw(tx *store.Tx) (node wire.NodePicture, err error) {
	node = wire.NodePicture{
		Name: r.Name, Site: r.Site, State: r.State, Left: r.Left, Drained: r.Drained, Workers: r.Workers, ShardSize: r.ShardSize,
		Reported: r.Reported, Shard: r.shard, Workforce: wire.Workforce{Seats: []wire.Seat{}, Seated: r.visibleSeated()},
	}
	dead := r.State == wire.NodeDead
	switch {
	case !r.confined:
		if node.Standby, node.Stage, node.Version = r.Standby, r.Stage, r.Version; !dead {
			node.Unfit, node.Sick, node.MoreSeated = r.Unfit, r.Sick, r.MoreSeated
		}
	case !dead:
		node.State = wire.NodeLive // fitness is about rollouts, and its reason may name another tenant
	}
	if r.Marks == "" {
		return node, nil
	}
	seats, err := tx.Seats(r.Name)
	for _, seat := range seats {
		if dead && seat.Index >= r.Workers || r.confined && !r.owns(seat.Index) {
			continue
		}
		if seat.Health = wire.SeatHealths[seat.Health.Rank()]; dead {
			seat = wire.Seat{Index: seat.Index, Health: wire.SeatUnknown}
		} else if r.confined { // its load is other tenants' too
			seat = wire.Seat{Role: seat.Role, Index: seat.Index, Health: seat.Health}
		}
		node.Seats = append(node.Seats, seat)
	}
	return node, err
}
