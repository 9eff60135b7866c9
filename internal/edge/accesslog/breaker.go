package accesslog

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
)

// Through gives a new log its feature's breaker, and returns the log.
func (l *Log) Through(breakers *board.Breakers) *Log {
	l.breaker = breaker.New(breakers, breaker.AccessLog, l.probe)
	return l
}

// Run calls add, which is to Add one line for a tenant, or with nil for none. While
// the log is switched off, it counts the line as dropped instead.
func (l *Log) Run(tenant *board.Name, add func()) {
	if l.breaker.Run(tenant, func() error { add(); return nil }) != nil {
		l.dropped.Add(1)
	}
}

// probe writes a line of its own, which is of use too: it only follows a failure.
func (l *Log) probe() error {
	if l.probing.Swap(true) {
		return errors.New("the destination takes nothing")
	}
	defer l.probing.Store(false)
	var line bytes.Buffer
	record := slog.NewRecord(time.Now().UTC(), slog.LevelInfo, "", 0)
	record.AddAttrs(slog.String("gap", "lines before this one were dropped"))
	_ = newEncoder(&line, l.fixed).Handle(context.Background(), record) // a bytes.Buffer does not fail
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.write(line.Bytes())
	if long, ok := errors.AsType[*fs.PathError](err); ok {
		return long.Err // a report has no room for the path
	}
	return err
}
