package board

import (
	"slices"
	"sync/atomic"
	"time"
)

// Ticket stands for one offer of a connection to one worker. An offer is
// closed exactly once, so a connection never has two readers.
type Ticket uint64

// MaxOffers is how many offers an ingress can have open.
const MaxOffers = 1 << 14

// Ingress is what one ingress shows of itself.
type Ingress struct {
	Counters [IngressEvents]atomic.Uint64
	_        [64 - IngressEvents]uint64

	issued atomic.Uint64
	// sharedUntil is the Time up to which a predecessor may have offers open.
	sharedUntil atomic.Int64
	_           [62]uint64
	// An offer's slot holds its ticket while it is open.
	offers [MaxOffers]atomic.Uint64
}

// Share says that for a while two processes make offers as this ingress.
func (in *Ingress) Share(d time.Duration) { in.sharedUntil.Store(int64(Now() + Time(d))) }

func (b *Board) slot(t Ticket) *atomic.Uint64 {
	return &b.Ingress[t%Ingresses].offers[t/Ingresses%MaxOffers]
}

// Offer opens an offer. Only that ingress may call it. It reports false where
// the offer made MaxOffers earlier is still open and, by keep, must stay so. While
// the ingress is shared it always must, since it may be the other process's.
func (b *Board) Offer(ingress int, keep func(Ticket) bool) (Ticket, bool) {
	ticket := Ticket(b.Ingress[ingress].issued.Add(1)*Ingresses + uint64(ingress))
	if open := Ticket(b.slot(ticket).Load()); open != 0 && (Now() < Time(b.Ingress[ingress].sharedUntil.Load()) || keep(open)) {
		return 0, false
	}
	b.slot(ticket).Store(uint64(ticket))
	return ticket, true
}

// CloseOffer ends an offer, and reports whether it was still open. A worker that closes
// an offer has claimed the connection; an ingress that does has taken it back.
func (b *Board) CloseOffer(t Ticket) bool { return b.slot(t).CompareAndSwap(uint64(t), 0) }

// IsOpen reports whether nobody has closed the offer yet.
func (b *Board) IsOpen(t Ticket) bool { return b.slot(t).Load() == uint64(t) }

const (
	// ClaimWithin is how long a worker has to claim an offer before it counts as ignored.
	ClaimWithin = 50 * time.Millisecond
	// UnusableAfter is how long a worker may ignore offers and still be waited for.
	UnusableAfter = 150 * time.Millisecond
	// SilentAfter is how long a process may show no life before it is taken to be stopped.
	SilentAfter = time.Second
)

// Ignore records that the worker has let an offer run out. Only the first since its
// last sign of life counts, so that Advice.Ignored tells how long it has been away.
func (w *Worker) Ignore(now Time) {
	if w.Advice.Ignored.Load() <= w.Beat.Load() {
		w.Advice.Ignored.Store(int64(now))
	}
}

// Ignoring reports whether the worker has shown no life since it let an offer run
// out, or for SilentAfter.
func (w *Worker) Ignoring(now Time) bool {
	beat := w.Beat.Load()
	return w.Advice.Ignored.Load() > beat || now.Sub(Time(beat)) > SilentAfter
}

// Usable reports whether the worker runs, and is worth waiting for.
func (w *Worker) Usable(now Time) bool {
	beat, ignored := Time(w.Beat.Load()), Time(w.Advice.Ignored.Load())
	return w.State() == Running && now.Sub(beat) <= SilentAfter && (ignored <= beat || now.Sub(ignored) < UnusableAfter-ClaimWithin)
}

// Serves reports whether any shared worker is usable.
func (b *Board) Serves(now Time) bool {
	return slices.ContainsFunc(b.Workers, func(w *Worker) bool { return w.Usable(now) })
}
