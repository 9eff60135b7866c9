// Package accesslog writes a line of JSON for each request, and never makes a
// request wait: when the destination falls behind, lines are dropped and counted.
// Any number of workers can share one file or pipe without mixing their lines.
package accesslog

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/breaker"
)

// The destinations that stand for standard output and standard error.
const (
	Stdout = "-"
	Stderr = ""
)

const (
	// maxPending is how much may wait for the destination.
	maxPending = 4 << 20
	// maxLine is the most that a pipe takes in one piece (PIPE_BUF).
	maxLine = 4096
	// maxText is the longest value that a line starts out with.
	maxText = 2048
	// gatherFor is how long a line waits for others to share its write.
	gatherFor = 20 * time.Millisecond
)

// Log is one worker's access log.
type Log struct {
	path    string
	dropped *atomic.Uint64
	fixed   []slog.Attr
	breaker *breaker.Breaker
	probing atomic.Bool

	mu        sync.Mutex
	pending   bytes.Buffer
	encoder   slog.Handler
	scheduled bool

	// writing is held while the destination is written, and guards it.
	writing sync.Mutex
	file    *os.File
}

func openFile(path string) (*os.File, error) {
	switch path {
	case Stdout:
		return os.Stdout, nil
	case Stderr:
		return os.Stderr, nil
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
}

// New returns a log that writes to path, and counts in dropped what it cannot.
// Every line has the attributes in fixed.
func New(path string, dropped *atomic.Uint64, fixed ...slog.Attr) *Log {
	l := &Log{path: path, dropped: dropped, fixed: fixed}
	l.encoder = newEncoder(&l.pending, fixed)
	return l
}

func newEncoder(to *bytes.Buffer, fixed []slog.Attr) slog.Handler {
	return slog.NewJSONHandler(to, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.LevelKey || attr.Key == slog.MessageKey {
				return slog.Attr{}
			}
			return attr
		},
	}).WithAttrs(fixed)
}

// Add logs one request. It may shorten the values in attrs.
func (l *Log) Add(start time.Time, attrs []slog.Attr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.pending.Len()
	if before > maxPending {
		l.dropped.Add(1)
		return
	}
	for limit := maxText; ; limit /= 2 {
		for i, attr := range attrs {
			if attr.Value.Kind() == slog.KindString && len(attr.Value.String()) > limit {
				attrs[i].Value = slog.StringValue(attr.Value.String()[:limit])
			}
		}
		record := slog.NewRecord(start.UTC(), slog.LevelInfo, "", 0)
		record.AddAttrs(attrs...)
		_ = l.encoder.Handle(context.Background(), record) // a bytes.Buffer does not fail
		if l.pending.Len()-before <= maxLine || limit == 0 {
			break
		}
		l.pending.Truncate(before)
	}
	if !l.scheduled {
		l.scheduled = true
		time.AfterFunc(gatherFor, l.flush)
	}
}

// Close writes what is pending, but waits no longer than a second for that. It
// does nothing to a nil Log.
func (l *Log) Close() {
	if l == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		l.flush()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// flush writes what is pending, and waits for the destination.
func (l *Log) flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	lines := l.pending.Bytes()
	l.pending, l.scheduled = bytes.Buffer{}, false
	l.mu.Unlock()
	if len(lines) == 0 {
		return
	}
	if lost, err := l.write(lines); err != nil {
		l.dropped.Add(uint64(bytes.Count(lost, []byte("\n"))))
		l.breaker.Fail(nil, err)
	}
}

// write returns the lines that it could not write, and why.
func (l *Log) write(lines []byte) ([]byte, error) {
	info, err := l.reopen()
	for err == nil && len(lines) > 0 {
		piece := lines
		if !info.Mode().IsRegular() && len(piece) > maxLine {
			piece = piece[:bytes.LastIndexByte(piece[:maxLine], '\n')+1]
		}
		var n int
		if n, err = l.file.Write(piece); err == nil && n == 0 {
			err = io.ErrShortWrite
		}
		lines = lines[n:]
	}
	return lines, err
}

// reopen makes sure that the file is the one now at the path, so that a log can be
// rotated by renaming it, with no signal.
func (l *Log) reopen() (os.FileInfo, error) {
	if l.file != nil {
		open, err := l.file.Stat()
		if l.path == Stdout || l.path == Stderr {
			return open, err
		}
		if current, err := os.Stat(l.path); err == nil && os.SameFile(open, current) {
			return open, nil
		}
		_ = l.file.Close()
	}
	var err error
	if l.file, err = openFile(l.path); err != nil {
		return nil, err
	}
	return l.file.Stat()
}
