// Package recent keeps each tenant's latest edge errors on the board, where they
// outlive the worker that met them and cost nothing to keep.
package recent

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A record is its numbers and then its texts, each cut to size, on a line each.
// The path is last, and takes what room is left.
const numbers = "%d %d %d %g %g"

// Add keeps an error of a tenant's.
func Add(log *board.ErrorLog, tenant *board.Name, e *wire.EdgeError) {
	record := fmt.Appendf(make([]byte, 0, board.MaxErrorSize), numbers, e.Time.UnixMicro(), e.Status, e.Attempts, e.ConnectMS, e.TotalMS)
	for _, text := range []struct {
		value string
		size  int
	}{{e.RequestID, 64}, {e.Method, 16}, {e.Cause, 40}, {e.Origin, 96}, {e.Detail, 176}, {e.Path, board.MaxErrorSize}} {
		record = append(append(record, '\n'), strings.ReplaceAll(text.value[:min(len(text.value), text.size)], "\n", " ")...)
	}
	log.Add(tenant, record)
}

// Of returns a tenant's errors on all workers and cells, newest first.
func Of(b *board.Board, tenant string) []wire.EdgeError {
	found := []wire.EdgeError{}
	for worker := range b.Seats {
		if worker >= len(b.Workers) && b.Seats[worker].Beat.Load() == 0 {
			continue // it has never had a process, and reading would make its pages resident
		}
		for _, record := range b.Seats[worker].Errors.Of(tenant) {
			lines := strings.Split(strings.ToValidUTF8(string(record), "\uFFFD"), "\n")
			if len(lines) != 7 {
				continue
			}
			e := wire.EdgeError{Worker: worker, RequestID: lines[1], Method: lines[2], Cause: lines[3], Origin: lines[4], Detail: lines[5], Path: lines[6]}
			var micros int64
			if _, err := fmt.Sscanf(lines[0], numbers, &micros, &e.Status, &e.Attempts, &e.ConnectMS, &e.TotalMS); err == nil {
				e.Time = time.UnixMicro(micros).UTC()
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, func(a, b wire.EdgeError) int { return b.Time.Compare(a.Time) })
	return found
}
