package board

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// A count is told to the site once it is its limit over untoldShare.
	untoldShare = 16
	// dueBit is set in a slot's untold from then on.
	dueBit = 1 << 31
	// MaxRateWindow is the longest that a window may be.
	MaxRateWindow = 24 * time.Hour
)

// RateNews is a number of requests that one node has let through, and has not told of before.
type RateNews struct {
	RateKey
	Requests uint32
	// Left is the rest of their window.
	Left time.Duration
}

// note records a request of this node's own, for the others.
func (t *RateTable) note(index int, s *rateSlot, matters bool) {
	if untold := s.untold.Add(1); matters {
		if untold < dueBit {
			s.untold.Or(dueBit)
		}
		t.markDue(index)
	}
}

func (t *RateTable) markDue(index int) {
	if word, bit := &t.due[index/64], uint64(1)<<(index%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
	if !t.anyDue.Load() {
		t.anyDue.Store(true)
	}
}

// Hear adds another node's requests, which are never told on. A key that is new here
// takes over their window, and one that has no room is dropped.
func (t *RateTable) Hear(news RateNews, now Time) {
	index, tag := t.locate(news.Hash)
	claim := &rateClaim{RateKey: news.RateKey, tag: tag, end: tickOf(now + Time(min(news.Left, MaxRateWindow)))}
	if news.Requests > 0 && news.Left > 0 && claim.end != tickOf(now) {
		t.buckets[index].add(claim, news.Requests, math.MaxUint32, tickOf(now))
		t.Heard.Add(uint64(news.Requests))
	}
}

// TakeNews returns at most so many counts that have grown, and each request once only.
// Tenants take turns, each with its busiest key first, and the rest waits. With nothing
// to tell it costs one load.
func (t *RateTable) TakeNews(most int, now Time) (news []RateNews) {
	if !t.anyDue.Load() {
		return nil
	}
	t.anyDue.Store(false)
	queues := slices.Collect(maps.Values(t.findDue(most, tickOf(now))))
	for _, q := range queues {
		q.trim(most)
	}
	for rank := 0; len(queues) > 0; rank++ {
		for _, q := range queues {
			if len(news) == most {
				return news
			}
			if item, ok := t.take(q.slots[rank], now); ok {
				news = append(news, item)
			}
		}
		queues = slices.DeleteFunc(queues, func(q *dueQueue) bool { return len(q.slots) == rank+1 })
	}
	return news
}

type dueSlot struct {
	head          rateHead
	index, untold uint32
}

// dueQueue has the busiest of a tenant's slots. None at or below floor is among them.
type dueQueue struct {
	slots []dueSlot
	floor uint32
}

func (q *dueQueue) trim(most int) {
	slices.SortFunc(q.slots, func(a, b dueSlot) int { return cmp.Compare(b.untold, a.untold) })
	if len(q.slots) > most {
		q.slots, q.floor = q.slots[:most], q.slots[most].untold
	}
}

// findDue returns a queue for each tenant. A bucket stays marked until it is found with nothing due.
func (t *RateTable) findDue(most int, now rateTick) map[RateOwner]*dueQueue {
	queues := map[RateOwner]*dueQueue{}
	for word := range t.due {
		for marks := t.due[word].Swap(0); marks != 0; marks &= marks - 1 {
			index := word*64 + bits.TrailingZeros64(marks)
			for i := range rateSlots {
				head, s := rateHead(t.buckets[index].heads[i].Load()), &t.buckets[index].slots[i]
				if !head.live(now) || s.untold.Load() <= dueBit {
					continue
				}
				t.markDue(index)
				tenant := RateOwner(s.owner.Load()).tenant()
				q := queues[tenant]
				if q == nil {
					q = new(dueQueue)
					queues[tenant] = q
				}
				if untold := s.untold.Load(); untold > q.floor || len(q.slots) == 0 {
					if q.slots = append(q.slots, dueSlot{head, uint32(index), untold}); len(q.slots) > 2*most {
						q.trim(most)
					}
				}
			}
		}
	}
	return queues
}

// take reports false for a slot that is changing hands.
func (t *RateTable) take(due dueSlot, now Time) (RateNews, bool) {
	b, slot := &t.buckets[due.index], due.head.slot()
	s := &b.slots[slot]
	key := RateKey{RateOwner(s.owner.Load()), s.hash.Load()}
	requests := s.untold.Swap(0) &^ dueBit
	_, tag := t.locate(key.Hash)
	if requests == 0 || tag != due.head.tag() || rateHead(b.heads[slot].Load()) != due.head || due.head.countIn(s.count.Load()) == 0 {
		return RateNews{}, false
	}
	t.Told.Add(uint64(requests))
	return RateNews{key, requests, due.head.left(now)}, true
}
