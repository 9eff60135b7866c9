// Package chute carries what waits in a backlog from a worker to the agent, and on to control:
// actions' log lines, and the requests that tails have selected.
//
// Each step has a goroutine that rests between two sendings, which bounds its cost. While
// the next step is dead or stuck, its backlog drops lines and counts them.
package chute

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Farewell is how long a process that is ending tries to pass on what it holds.
const Farewell = 250 * time.Millisecond

const (
	// The agent sends up to about batchSize bytes, and rests for batchGap. With every byte
	// escaped, that is still within wire.MaxLogBatchBytes.
	batchSize = 512 << 10
	batchGap  = 200 * time.Millisecond
	// retryAfter is the rest after a failure.
	retryAfter = time.Second
)

// Source is a backlog, which gives portions of type T.
type Source[T any] interface {
	Await(ctx context.Context) bool
	Take(size int) []T
}

// ToAgent returns a worker's way to dial the agent's desk of this name.
func ToAgent(child *node.Child, desk string) func() (net.Conn, error) {
	return func() (net.Conn, error) {
		agent := node.Service{Role: node.Agent}.On(child.Board)
		return node.Desk{Seed: child.Seed, PID: int(agent.PID.Load()), Name: desk}.Dial(context.Background())
	}
}

// Receive reads one worker's lines of JSON, each a []T. The two may be of different releases,
// so fields are only added. Hanging up when ctx ends has it keep the rest for the next agent.
// It reports whether the worker has said that it had no more.
func Receive[T any](ctx context.Context, conn net.Conn, add func(T)) (whole bool) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	values := bufio.NewScanner(conn)
	values.Buffer(nil, wire.MaxLogBatchBytes)
	for values.Scan() {
		var portions []T
		if json.Unmarshal(values.Bytes(), &portions) != nil {
			return false
		}
		for _, portion := range portions {
			add(portion)
		}
		whole = len(portions) == 0
	}
	return whole
}

// Forward sends each batch, under one random id, until control has answered. It goes on for
// a moment after ctx has ended.
func Forward[T any](ctx context.Context, from Source[T], send func(ctx context.Context, id string, batch []T) error) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(Farewell, cancel) })()
	for sending.Err() == nil && from.Await(ctx) {
		id, batch := rand.Text(), from.Take(batchSize)
		for !wire.Settled(send(sending, id, batch)) {
			if !pace.Sleep(ctx, retryAfter) {
				return
			}
		}
		pace.Sleep(ctx, batchGap)
	}
}
