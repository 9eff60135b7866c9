package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The store keeps this much of each tenant's latest lines, and of all tenants'.
	consoleKept  = 512 << 10
	failuresKept = 128 << 10
	linesKept    = 256 << 20
	// dropAtOnce counts the rows that one statement prunes.
	dropAtOnce = 64

	// Changes share the store's one writer with the logs. So a write of lines takes on no more
	// work after logTurn, and is followed by a rest of logRest times its length, or logGap.
	logTurn = 20 * time.Millisecond
	logRest = 4
	logGap  = 100 * time.Millisecond
	// logRetry is the rest after a failure.
	logRetry       = time.Second
	longestLogRest = 5 * time.Second
)

// keepLogs stores lines as they come. When ctx ends it takes one more turn.
func (s *Service) keepLogs(ctx context.Context) {
	for last := false; !last && s.logs.waiting.Await(ctx); {
		last = ctx.Err() != nil
		pace.Sleep(ctx, s.storeLogs(ctx, linesKept))
	}
}

// storeLogs takes one turn, and returns how long to rest.
func (s *Service) storeLogs(ctx context.Context, room int64) time.Duration {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), logGap)
		defer cancel()
	}
	var taken []wire.TenantLog
	var began time.Time
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		began = time.Now()
		w := &lineWriter{tx: tx, now: s.now()}
		if w.number, err = tx.LastLineNumber(); err != nil {
			return err
		}
		w.number = max(w.number, uint64(w.now.UnixMicro()))
		for more := true; more; more = time.Since(began) < logTurn {
			next := s.logs.waiting.Take(1)
			if taken = append(taken, next...); len(next) == 0 {
				break
			}
			if err := w.write(next[0]); err != nil {
				return err
			}
		}
		return w.fit(room)
	})
	if err != nil { // reports fail too, and say why
		s.logs.waiting.Lose(taken)
		return logRetry
	}
	return restAfter(began)
}

// restAfter returns the rest for a write that has just ended. One that a frozen process
// has made very long earns no more than longestLogRest.
func restAfter(began time.Time) time.Duration {
	return min(max(logGap, logRest*time.Since(began)), longestLogRest)
}

// lineWriter stores lines in one transaction.
type lineWriter struct {
	tx  *store.Tx
	now time.Time
	// number is the last that a line has taken, and grown what the log has gained.
	number uint64
	grown  int64
}

// write leaves out the lines of a tenant that has been deleted.
func (w *lineWriter) write(log wire.TenantLog) error {
	if life, live, err := lifeOf(w.tx, log.Tenant); err != nil || !live || life != log.Life {
		return err
	}
	for kind, lines := range w.numbered(&log) {
		if len(lines) == 0 {
			continue
		}
		keep := [...]int64{backlog.Console: consoleKept, backlog.Failure: failuresKept}[kind]
		grown, err := w.tx.AppendLines(log.Tenant, log.Life, backlog.Kind(kind), lines, keep)
		if err != nil {
			return err
		}
		w.grown += grown
	}
	return nil
}

// numbered returns a log's lines by their kind, with numbers in order of time. A run's failure
// comes after its console lines, and a count of dropped lines last.
func (w *lineWriter) numbered(log *wire.TenantLog) (byKind [2][]store.NumberedLine) {
	type kindOfLine struct {
		kind int
		line wire.LogLine
	}
	var all, counts []kindOfLine
	for kind, lane := range backlog.Lanes(log) {
		for _, line := range lane.Lines {
			all = append(all, kindOfLine{kind, line})
		}
		if lane.Dropped > 0 {
			counts = append(counts, kindOfLine{kind, droppedLine(backlog.Kind(kind), lane.Dropped, w.now)})
		}
	}
	slices.SortStableFunc(all, func(a, b kindOfLine) int { return a.line.Time.Compare(b.line.Time) })
	for _, each := range append(all, counts...) {
		w.number++
		byKind[each.kind] = append(byKind[each.kind], store.NumberedLine{Number: w.number, Line: each.line})
	}
	return byKind
}

func droppedLine(kind backlog.Kind, count int, now time.Time) wire.LogLine {
	level, what := "warn", "console lines"
	if kind == backlog.Failure {
		level, what = "error", "failures"
	}
	return wire.LogLine{
		Time: now.UTC(), Level: level, Dropped: count,
		Text: fmt.Sprintf("%s dropped: %d; they came faster than the log could take them", what, count),
	}
}

// fit drops the oldest lines of all while the log is larger than room.
func (w *lineWriter) fit(room int64) error {
	size, err := w.tx.GrowLines(w.grown)
	for freed := int64(1); err == nil && size > room && freed > 0; {
		if freed, err = w.tx.DropLines(time.Time{}, dropAtOnce); err == nil {
			size, err = w.tx.GrowLines(-freed)
		}
	}
	return err
}

// pruneLogs removes the lines that are too old, in turns as short as those that store them.
func (s *Service) pruneLogs(ctx context.Context) {
	for more := true; more; {
		began := time.Now()
		err := s.store.Write(ctx, func(tx *store.Tx) error {
			for began = time.Now(); ; {
				freed, err := tx.DropLines(s.now().Add(-linesKeptFor), dropAtOnce)
				if more = freed > 0; err == nil && more {
					_, err = tx.GrowLines(-freed)
				}
				if err != nil || !more || time.Since(began) >= logTurn {
					return err
				}
			}
		})
		more = more && err == nil && pace.Sleep(ctx, restAfter(began))
	}
}
