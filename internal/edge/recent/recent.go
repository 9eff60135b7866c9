// Package recent keeps each tenant's latest errors on the board, where they outlive the
// worker that met them and cost nothing to keep.
package recent

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// passedOn returns the name of a tenant's second ring, which has the errors that are not the
// edge's. No tenant has such a name.
func passedOn(tenant board.Name) board.Name {
	tenant[len(tenant)-1] |= 1 << 63
	return tenant
}

// Add keeps an error of a tenant's.
func Add(log *board.ErrorLog, tenant *board.Name, e *wire.EdgeError) { Encode(tenant, e).AddTo(log) }

// Encoded is an error that is ready to be kept.
type Encoded struct {
	tenant, ring board.Name
	seat         int
	record       []byte
}

// Encode does the costly part of keeping an error.
func Encode(tenant *board.Name, e *wire.EdgeError) Encoded {
	encoded := Encoded{*tenant, *tenant, e.Worker, encode(*e)}
	if e.Cause == wire.OriginResponse || e.Cause == wire.TenantResponse {
		encoded.ring = passedOn(*tenant)
	}
	return encoded
}

// AddTo keeps the error in its tenant's ring.
func (e Encoded) AddTo(log *board.ErrorLog) { log.Add(&e.ring, e.record) }

// Spill keeps it in the node's overflow, where only All looks.
func (e Encoded) Spill(b *board.Board) { b.Overflow.Add(&e.tenant, e.seat, e.record) }

// Of returns a tenant's edge errors on all workers and cells, newest first.
func Of(b *board.Board, tenant string) []wire.EdgeError {
	found := inRings(b, board.NewName(tenant))
	return wire.Latest(found, len(found))
}

// All is Of, with the statuses of 500 or more that the edge has passed on, and with what the
// node's overflow still has of both. Its order is none.
func All(b *board.Board, tenant string) []wire.RequestRecord {
	name := board.NewName(tenant)
	found := append(inRings(b, name), inRings(b, passedOn(name))...)
	b.Overflow.Of(tenant, func(seat int, record []byte) { found = appendDecoded(found, seat, record) })
	seen := map[wire.RequestKey]bool{}
	return slices.DeleteFunc(found, func(r wire.RequestRecord) bool {
		repeated := seen[r.Key()]
		seen[r.Key()] = true
		return repeated
	})
}

func inRings(b *board.Board, name board.Name) []wire.EdgeError {
	found := []wire.EdgeError{}
	for seat := range b.Seats {
		if seat >= len(b.Workers) && b.Seats[seat].Beat.Load() == 0 {
			continue // it has never had a process, and reading would make its pages resident
		}
		for _, record := range b.Seats[seat].Errors.Under(name) {
			found = appendDecoded(found, seat, record)
		}
	}
	return found
}

func appendDecoded(list []wire.EdgeError, seat int, record []byte) []wire.EdgeError {
	e, ok := decode(strings.ToValidUTF8(string(record), "\uFFFD"))
	if e.Worker = seat; !ok {
		return list
	}
	return append(list, e)
}
