package platform

import (
	"fmt"
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match/bots"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Use is one request's use of a View: a match.Geography, AddressList and BotList. Its
// versions are those of its first question. One goroutine at a time uses it.
type Use struct {
	View     *View
	snapshot *snapshot
	// These have a bit for each kind: that it was asked for, that the current version did
	// not answer, that none did, and that the previous one is to.
	asked, missed, unanswered, earlier uint8
}

// ask has look examine the current version of a kind, or else the previous one. That is
// no stand-in if it is no data at all.
func (u *Use) ask(kind int, look func(*version)) bool {
	if u.snapshot == nil {
		u.snapshot = u.View.current()
	}
	p, bit := &u.snapshot.kinds[kind], uint8(1)<<kind
	if u.asked |= bit; u.earlier&bit == 0 {
		if p.now.use(look) {
			return true
		}
		u.missed |= bit
	}
	nothing := p.before.file == 0 && (kind == Reputation || kind == GeoIP && u.View.geography == nil)
	if (!nothing || u.earlier&bit != 0) && p.before.use(look) {
		return true
	}
	u.unanswered |= bit
	return false
}

// Country implements match.Geography.
func (u *Use) Country(address netip.Addr) (code [2]byte, known bool) {
	answered := u.ask(GeoIP, func(v *version) {
		if v.geography != nil {
			code, known = v.geography.Country(address)
		}
	})
	return code, known && answered
}

// Contains reports whether the reputation list has an address.
func (u *Use) Contains(address netip.Addr) (listed bool) {
	answered := u.ask(Reputation, func(v *version) { listed = v.addresses != nil && v.addresses.Contains(address) })
	return listed && answered
}

// Classify implements match.BotList.
func (u *Use) Classify(userAgent []byte, address netip.Addr) (class bots.Class, name string) {
	if !u.ask(Bots, func(v *version) { class, name = v.bots.Classify(userAgent, address) }) {
		return bots.None, ""
	}
	return class, name
}

// Rules returns the managed rules. It waits while a process compiles its first.
func (u *Use) Rules() (library *managed.Library) {
	if !u.ask(Rules, func(v *version) { library = v.library }) {
		return managed.Builtin() // Err is set
	}
	return library
}

// Err is not nil if a question went unanswered, because its data cannot be read.
func (u *Use) Err() error {
	for kind := 0; u.unanswered != 0; kind++ {
		if u.unanswered&(1<<kind) != 0 {
			return fmt.Errorf("the node's %s data is damaged, and it has no earlier version to use", wire.DataKinds[kind])
		}
	}
	return nil
}

// Of a tenant's flagged requests, the first retriedFirst are judged again, then one in
// retriedEvery, and the first of each client.
const retriedFirst, retriedEvery = 16, 16

// Retrial is what comes of judging a flagged request under the previous version.
type Retrial uint8

// The outcomes.
const (
	Untried Retrial = iota
	StoppedBefore
	Harmed
	// ShutOut is Harmed, by rules that stop the plainest request for the same host too.
	ShutOut
)

// Weigh counts a request that has been judged, for each kind that it consulted. For some
// that were flagged under a version on probation, it calls retry with the same data but
// for that kind's previous version, to learn whether the request would have passed.
func (u *Use) Weigh(tenant string, client netip.Addr, now board.Time, flagged bool, retry func(kind int, earlier *Use) Retrial) {
	if u.asked == 0 || u.View.self == nil {
		return
	}
	who := board.ClientBit(client)
	for kind := range kinds {
		bit, slot := uint8(1)<<kind, &u.View.board.Kinds[kind]
		if u.asked&^u.missed&bit == 0 {
			continue
		}
		tally, trial := slot.Tally(tenant), u.snapshot.kinds[kind].trial
		if tally.See(now, who); trial == 0 || trial != slot.Trial.Load() {
			continue
		}
		if tally.Judged.Add(1); !flagged {
			continue
		}
		if n := tally.Flagged.Add(1); tally.Tested.Or(who)&who != 0 && n > retriedFirst && n%retriedEvery != 0 {
			continue
		}
		earlier := &Use{View: u.View, snapshot: u.snapshot, earlier: bit}
		outcome := retry(kind, earlier)
		if outcome == Untried || earlier.unanswered != 0 || trial != slot.Trial.Load() {
			continue
		}
		if tally.Retried.Add(1); outcome >= Harmed {
			tally.Victims.Or(who)
			tally.Harmed.Add(1)
		}
		if outcome == ShutOut {
			tally.ShutOut.Add(1)
		}
	}
}
