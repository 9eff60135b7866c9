package issuance

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

// class is a set of lanes whose jobs share places.
type class int

const (
	renewals class = iota
	firsts
	retries
	classes
)

// places is how many hosts of each class a control works on at once. One tenant may have half.
var places = [classes]int{renewals: 128, firsts: 256, retries: 128}

var (
	laneClass = [...]class{
		store.LaneRenewalQueued: renewals, store.LaneRenewal: renewals,
		store.LaneNewQueued: firsts, store.LaneNew: firsts, store.LaneBulkQueued: firsts, store.LaneRetry: retries,
	}
	// queues holds the lane in which an order of each rank waits for a CA.
	queues = []store.Lane{schedule.Renewal: store.LaneRenewalQueued, schedule.New: store.LaneNewQueued, schedule.Bulk: store.LaneBulkQueued}
	// retryPace keeps hosts that never come right from keeping control busy.
	retryPace = schedule.Rate{Count: 256, Per: 4 * time.Second}
)

// A tenant that cannot use its turn has another after nextTurn.
const nextTurn = 100 * time.Millisecond

// round is one look at the lanes.
type round struct {
	*Engine
	tx  *store.Tx
	now time.Time
	// busy counts the jobs of each class, and busyFor those of each tenant in it.
	busy    [classes]int
	busyFor [classes]map[string]int
	// unadmitted counts the jobs that left a queue, and have yet to be given their order.
	unadmitted int
	running    map[string]*job
	claimed    []*job
}

func (e *Engine) newRound(tx *store.Tx) *round {
	r := &round{Engine: e, tx: tx, now: time.Now()}
	for c := range r.busyFor {
		r.busyFor[c] = map[string]int{}
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	r.running = maps.Clone(e.jobs)
	for _, j := range e.jobs {
		r.count(j)
	}
	return r
}

func (r *round) count(j *job) {
	r.busy[j.class]++
	r.busyFor[j.class][j.tenant]++
	if j.queued.Load() {
		r.unadmitted++
	}
}

// claim leases the hosts that are due and have room, and returns when to look again.
func (e *Engine) claim(ctx context.Context) (jobs []*job, next time.Time, err error) {
	var r *round
	err = e.Store.Read(ctx, func(tx *store.Tx) (err error) {
		r = e.newRound(tx)
		next, err = r.next()
		return err
	})
	if err != nil || next.After(r.now) {
		return nil, next, err
	}
	err = e.Store.Write(ctx, func(tx *store.Tx) (err error) {
		r = e.newRound(tx)
		for lane := range store.LaneAnnounce {
			if err := r.serve(lane); err != nil {
				return err
			}
		}
		if err := r.announceDue(); err != nil {
			return err
		}
		if next, err = r.next(); err != nil {
			return err
		}
		return tx.ExpireMarks(r.now)
	})
	if err != nil {
		return nil, next, err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, j := range r.claimed {
		e.jobs[j.host] = j
	}
	return r.claimed, next, nil
}

// next returns when a lane next has a turn and room for it, unless a job ends before.
func (r *round) next() (time.Time, error) {
	next := r.now.Add(time.Hour) // The clock may be set.
	if r.Store.Shared() {
		next = r.now.Add(lookEvery)
	}
	for lane := range store.Lanes {
		turns, err := r.tx.Turns(lane, 1)
		if err != nil {
			return next, err
		}
		if len(turns) == 0 {
			continue
		}
		room, opens, err := r.room(lane)
		if err != nil {
			return next, err
		}
		if room > 0 || !opens.IsZero() {
			next = earliest(next, latest(turns[0].Due, opens))
		}
	}
	return next, nil
}

// room returns how many jobs a lane may start. If that is none, and time alone will change that, opens says when.
func (r *round) room(lane store.Lane) (room int, opens time.Time, err error) {
	if lane == store.LaneAnnounce {
		return 1, opens, nil
	}
	room = places[laneClass[lane]] - r.busy[laneClass[lane]]
	allowed := room
	if rank := slices.Index(queues, lane); rank >= 0 {
		allowed, opens, err = r.orderRoom(r.tx, schedule.Rank(rank), r.now)
		allowed -= r.unadmitted
	} else if lane == store.LaneRetry {
		allowed, opens = retryPace.Room(r.retries, r.now, 0), retryPace.Opens(r.retries, 0).Add(nextTurn)
	}
	if room <= 0 || allowed > 0 || !opens.After(r.now) {
		opens = time.Time{}
	}
	return min(room, allowed), opens, err
}

// serve shares a lane's room among the tenants whose turn it is.
func (r *round) serve(lane store.Lane) error {
	room, _, err := r.room(lane)
	if room <= 0 || err != nil {
		return err
	}
	turns, err := r.tx.Turns(lane, room)
	if err != nil {
		return err
	}
	turns = slices.DeleteFunc(turns, func(turn store.Turn) bool { return turn.Due.After(r.now) })
	c := laneClass[lane]
	for n, turn := range turns {
		before := len(r.claimed)
		if err := r.take(turn.Tenant, lane, min(room/(len(turns)-n), places[c]/2-r.busyFor[c][turn.Tenant])); err != nil {
			return err
		}
		taken, again := len(r.claimed)-before, r.now.Add(time.Millisecond)
		if room -= taken; taken == 0 {
			again = r.now.Add(nextTurn)
		}
		if err := r.tx.EndTurn(turn.Tenant, lane, again); err != nil {
			return err
		}
	}
	return nil
}

// take leases up to limit of a tenant's hosts.
func (r *round) take(name string, lane store.Lane, limit int) error {
	due, err := r.tx.DueIssuances(name, lane, r.now, max(limit, 0))
	for n := 0; n < len(due) && err == nil; n++ {
		switch i := &due[n]; {
		case r.running[i.Host] != nil:
			// Its job is ending, or has outlasted its lease.
		case i.State == store.IssuanceRetired && i.Holder == "":
			err = r.tx.RemoveIssuance(i)
		default:
			if lane == store.LaneRetry {
				r.retries = retryPace.Spend(r.retries, r.now)
			}
			i.Holder, i.Due = r.holder, r.now.Add(lease)
			j := &job{Engine: r.Engine, host: i.Host, tenant: name, class: laneClass[lane], row: *i}
			j.queued.Store(slices.Contains(queues, lane))
			r.count(j)
			r.claimed, err = append(r.claimed, j), r.tx.Lease(i.Host, i.Holder, i.Due)
		}
	}
	return err
}

func (e *Engine) working() []string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Collect(maps.Keys(e.jobs))
}

func (e *Engine) extendLeases(ctx context.Context, hosts []string) error {
	return e.Store.Write(ctx, func(tx *store.Tx) (err error) {
		for n := 0; n < len(hosts) && err == nil; n++ {
			err = tx.ExtendLease(hosts[n], e.holder, time.Now().Add(lease))
		}
		return err
	})
}
