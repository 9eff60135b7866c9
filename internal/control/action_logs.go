package control

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// linesWaiting bounds the bytes of the lines that have yet to be stored.
	linesWaiting = 32 << 20
	linesKeptFor = 24 * time.Hour
	// batchesKnown counts the IDs that are remembered.
	batchesKnown = 4096
	// maxLabel is for each text of a line but its own. A trusted proxy's request ID may be as long.
	maxLabel = 128
)

// logState is the lines of tenants' actions that nodes have sent.
type logState struct {
	waiting *backlog.Backlog
	mu      sync.Mutex
	batches *simplelru.LRU[string, struct{}]
}

func newLogState() *logState {
	batches, _ := simplelru.NewLRU[string, struct{}](batchesKnown, nil) // fails only for a size below one
	return &logState{waiting: backlog.New(linesWaiting, backlog.Standard()), batches: batches}
}

// repeated reports whether a batch has come before.
func (l *logState) repeated(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.batches.Contains(id)
	l.batches.Add(id, struct{}{})
	return known
}

// TakeLogs accepts a node's lines, to be stored shortly. It does not wait for the store.
func (s *Service) TakeLogs(batch wire.LogBatch) error {
	count := len(batch.Tenants)
	for _, log := range batch.Tenants {
		count += len(log.Console.Lines) + len(log.Failures.Lines)
	}
	if err := checkNodeName(batch.Node); err != nil {
		return err
	}
	switch {
	case count > wire.MaxLogBatchLines:
		return refuse(Invalid, "tenants", "the batch has %d lines and tenants; send up to %d", count, wire.MaxLogBatchLines)
	case batch.ID == "" || len(batch.ID) > maxLabel:
		return refuse(Invalid, "id", "give the batch a random ID of up to %d bytes", maxLabel)
	case s.logs.repeated(batch.ID):
		return nil
	}
	now := s.now()
	for _, log := range batch.Tenants {
		if len(log.Tenant) > maxName {
			continue
		}
		for _, lane := range backlog.Lanes(&log) {
			for i := range lane.Lines {
				tame(&lane.Lines[i], batch.Node, now)
			}
		}
		s.logs.waiting.Add(log)
	}
	return nil
}

// tame brings a line within its limits, whatever the node has sent.
func tame(l *wire.LogLine, node string, now time.Time) {
	for _, label := range []*string{&l.Action, &l.Version, &l.Hook, &l.RequestID, &l.Level, &l.Cause} {
		*label = backlog.Clip(*label, maxLabel)
	}
	if l.Time.Sub(now).Abs() > linesKeptFor {
		l.Time = now
	}
	l.Time, l.Node, l.Text = l.Time.UTC(), node, backlog.Clip(l.Text, sandbox.MaxLogLine)
	l.Line, l.Column, l.Repeats, l.Dropped = max(l.Line, 0), max(l.Column, 0), min(max(l.Repeats, 0), backlog.MaxCount), 0
}

// Logs returns a page of what a tenant's actions have logged.
func (s *Service) Logs(ctx context.Context, name string, query wire.LogQuery) (wire.LogPage, error) {
	after, err := strconv.ParseUint(cmp.Or(query.After, "0"), 10, 63)
	if err != nil {
		return wire.LogPage{}, refuse(Invalid, "query.after", "%.20q is no place in the log; give the previous page's next or cursor", query.After)
	}
	var lines []store.NumberedLine
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		life, live, err := lifeOf(tx, name)
		if err != nil || !live {
			return cmp.Or[error](err, notFound(wire.TenantRef(name)))
		}
		lines, err = tx.Lines(name, life, max(after, uint64(s.now().Add(-linesKeptFor).UnixMicro())))
		return err
	})
	page, size := wire.LogPage{Items: []wire.LogLine{}}, min(cmp.Or(query.Limit, wire.MaxPageItems), wire.MaxPageItems)
	for _, l := range lines {
		if query.Selects(&l.Line) {
			if len(page.Items) == size {
				page.Next = strconv.FormatUint(after, 10)
				break
			}
			page.Items = append(page.Items, l.Line)
		}
		after = l.Number
	}
	page.Cursor = strconv.FormatUint(after, 10)
	return page, err
}

// lifeOf returns the life of the tenant that has a name now, if one does.
func lifeOf(tx *store.Tx, name string) (life uint64, live bool, err error) {
	head, err := tx.Head(wire.TenantRef(name))
	if err != nil || !head.Live {
		return 0, false, err
	}
	life, err = tx.Life(name, head.Version)
	return life, true, err
}
