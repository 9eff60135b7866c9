package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	movedChannel = "bulkhead_moved"
	// pollEvery bounds the delay of a change that came with no notification.
	pollEvery   = time.Second
	pollTimeout = 3 * time.Second
	redialAfter = 250 * time.Millisecond
)

// watcher keeps a connection to PostgreSQL, on which it learns of other processes'
// writes, and of a server that has stopped answering.
type watcher struct {
	// id marks this process's own notifications.
	id     string
	config *pgx.ConnConfig
	moved  func()
	stop   context.CancelFunc
	done   chan struct{}
	bus    bus

	mutex   sync.Mutex
	current context.Context
	abandon context.CancelFunc
}

func startWatcher(config *pgx.ConnConfig, moved func()) *watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &watcher{id: rand.Text(), config: config, moved: moved, stop: stop, done: make(chan struct{})}
	w.current, w.abandon = context.WithCancel(context.Background())
	w.bus.heard = make(chan []byte, busQueue)
	go w.run(ctx)
	return w
}

func (w *watcher) close() {
	w.stop()
	<-w.done
}

// answering returns a context that ends when the server is next found silent. It
// stands in for a time limit on statements, which an import would exceed.
func (w *watcher) answering() context.Context {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.current
}

func (w *watcher) abandonTransactions() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.abandon()
	w.current, w.abandon = context.WithCancel(context.Background())
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	for ctx.Err() == nil {
		conn, err := pgx.ConnectConfig(ctx, w.config)
		if err == nil {
			w.listen(ctx, conn)
			closing, cancel := context.WithTimeout(context.Background(), redialAfter)
			_ = conn.Close(closing)
			cancel()
			// Those who wait are to learn of the loss.
			w.moved()
		} else if ctx.Err() == nil && timedOut(err) {
			w.abandonTransactions()
		}
		pace.Sleep(ctx, redialAfter)
	}
}

// listen returns when the connection has failed.
func (w *watcher) listen(ctx context.Context, conn *pgx.Conn) {
	starting, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	// The server keeps notifications for a listener that is frozen, so it must give up on one.
	listen := fmt.Sprintf(`SET tcp_user_timeout = %d; LISTEN %s; LISTEN %s`, readerPatience.Milliseconds(), movedChannel, busChannel)
	w.bus.parts = nil
	if _, err := conn.Exec(starting, listen); err != nil {
		return
	}
	// The first poll always differs, which covers the time with no connection.
	for seen := int64(-2); ; {
		lastSeq, err := poll(ctx, conn)
		if err != nil {
			return
		}
		if lastSeq != seen {
			seen = lastSeq
			w.moved()
		}
		w.relay(ctx, conn)
	}
}

// poll returns the last sequence number, or -1 where the server will not tell it.
func poll(ctx context.Context, conn *pgx.Conn) (lastSeq int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	err = conn.QueryRow(ctx, `SELECT last_seq FROM counters`).Scan(&lastSeq)
	if _, answered := errors.AsType[*pgconn.PgError](err); answered || errors.Is(err, pgx.ErrNoRows) {
		return -1, nil
	}
	return lastSeq, err
}

// relay passes on notifications until the next poll is due.
func (w *watcher) relay(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(ctx, pollEvery)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if notification.Channel == busChannel {
			w.bus.take(notification.Payload, w.id)
		} else if notification.Payload != w.id {
			w.moved()
		}
	}
}
