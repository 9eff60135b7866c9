package trace

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// gatherFor is how long a span waits for others to share its batch.
	gatherFor = time.Second
	// A batch gets attempts, with a pause between that doubles from firstPause.
	attempts             = 5
	firstPause, maxPause = time.Second, 30 * time.Second
	closeWithin          = time.Second
	warnEvery            = time.Minute
)

// exporter is the one goroutine that sends batches. With nothing to send it has no timer.
type exporter struct {
	to       *collector
	next     func() batch
	counters *board.Counters
	logger   *slog.Logger
	warned   time.Time

	// begun rings for a batch's first span, and full once it is worth sending.
	begun, full   chan struct{}
	closing, done chan struct{}
	abandon       context.CancelFunc
}

func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

func startExporter(to *collector, next func() batch, counters *board.Counters, logger *slog.Logger) *exporter {
	ctx, abandon := context.WithCancel(context.Background())
	e := &exporter{
		to: to, next: next, counters: counters, logger: logger, abandon: abandon,
		begun: make(chan struct{}, 1), full: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go e.run(ctx)
	return e
}

func (e *exporter) run(ctx context.Context) {
	defer close(e.done)
	for {
		select {
		case <-e.begun:
			e.pause(gatherFor, e.full)
			e.deliver(ctx, e.next())
		case <-e.closing:
			e.deliver(ctx, e.next())
			return
		}
	}
}

func (e *exporter) stop() {
	close(e.closing)
	timer := time.AfterFunc(closeWithin, e.abandon)
	<-e.done
	timer.Stop()
	e.abandon()
	e.to.client.CloseIdleConnections()
}

// pause ends early at the bell, and when the exporter closes.
func (e *exporter) pause(length time.Duration, bell <-chan struct{}) (closing bool) {
	select {
	case <-time.After(length):
	case <-bell:
	case <-e.closing:
		return true
	}
	return false
}

func (e *exporter) deliver(ctx context.Context, b batch) {
	if b.count == 0 {
		return
	}
	body, lost := e.to.body(b.spans), b.count
	for attempt, last := 1, false; ; attempt++ {
		outcome := e.to.send(ctx, body)
		if outcome.err != nil && time.Since(e.warned) >= warnEvery {
			e.warned = time.Now()
			e.logger.Warn("spans do not reach the collector", "error", outcome.err)
		}
		if outcome.taken {
			lost = int(min(outcome.rejected, uint64(b.count)))
		}
		if !outcome.again || last || attempt == attempts {
			break
		}
		// Workers that failed together do not all return together.
		backoff := firstPause << (attempt - 1)
		last = e.pause(min(max(backoff/2+rand.N(backoff), outcome.after), maxPause), nil)
	}
	e.counters.Events[board.SpansExported].Add(uint64(b.count - lost))
	e.counters.Events[board.SpansUndelivered].Add(uint64(lost))
}
