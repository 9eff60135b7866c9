package api

import (
	"log/slog"
	"sync"
	"time"
)

// repeatAfter is the least time between two lines about one fault.
const repeatAfter = 10 * time.Second

// faultLog keeps a fleet's retries from filling the log while the database is away.
type faultLog struct {
	mu     sync.Mutex
	last   string
	logged time.Time
}

func (l *faultLog) write(logger *slog.Logger, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text := err.Error(); text != l.last || time.Since(l.logged) >= repeatAfter {
		l.last, l.logged = text, time.Now()
		logger.Error("an API request failed", "error", err)
	}
}
