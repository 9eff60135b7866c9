// Package issuance gets and renews a certificate for each host that the store says wants one.
//
// Each step of an order is on disk before the next begins, so a control that is killed at
// any moment leaves an order that it, or another, takes up. A host is worked on by one
// control at a time, under a lease, and each write checks that lease. Tenants take turns,
// renewals have room that nothing else can use, and a host that hangs holds only its own
// place. With nothing due, the package waits on one timer and on the store's changes.
//
// Package acme speaks to CAs, and package schedule sets the times.
package issuance

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// lease is how long other controls leave a host to one that has fallen silent.
	lease     = 12 * time.Second
	heartbeat = lease / 4
	// gather is the least time between two looks at the queues.
	gather = 20 * time.Millisecond
	// lookEvery bounds the wait for what another control has left, and storePause that after the store has failed.
	lookEvery  = 10 * time.Second
	storePause = time.Second
)

// Options configure an Engine.
type Options struct {
	ACME     acme.Options
	Resolver acme.Resolver
	Store    *store.Store
	Logger   *slog.Logger
	// Publish returns once the nodes answer challenges, which withdraw ends.
	Publish func(context.Context, ...wire.Challenge) (withdraw func(), err error)
	// PublishText is that for a record at the fleet's DNS servers. Hosts are told to delegate
	// to their zone around Zone, if there is one.
	PublishText func(context.Context, wire.TextRecord) (withdraw func(), err error)
	Zone        string
	// Changed is called in each transaction that changes the certificate, state or error of hosts.
	Changed func(tx *store.Tx, hosts ...string) error
	// Tell is then called with each event for the webhook. host is empty in a summary.
	Tell func(tx *store.Tx, host string, event wire.Event) error
}

// Engine is one control's part in issuance.
type Engine struct {
	Options
	// holder names this process in leases.
	holder  string
	issuers []*issuer
	writes  chan *write
	// ended is signalled when a job has ended, or has changed what is due.
	ended chan struct{}

	mutex sync.Mutex
	jobs  map[string]*job

	// retries is what has been spent of retryPace. It is Run's.
	retries time.Time
	// settings is the digest that followSettings last dealt with. It is Run's.
	settings [sha256.Size]byte
	// untold counts, by type, the events that were held back. It is the writer's.
	untold map[string]int
}

// Run works until ctx ends. Orders that are then under way are left for the next control.
func Run(ctx context.Context, options Options) {
	e := &Engine{
		Options: options, holder: rand.Text(), writes: make(chan *write), ended: make(chan struct{}, 1),
		jobs: map[string]*job{}, untold: map[string]int{},
	}
	for _, settings := range e.ACME.Issuers {
		e.issuers = append(e.issuers, &issuer{Client: acme.NewClient(ctx, settings, e.accountKey(settings.Directory))})
	}
	var running sync.WaitGroup
	running.Go(func() { e.keepWriting(ctx) })
	for err := e.start(ctx); err != nil && e.outwait(ctx, err); {
		err = e.start(ctx)
	}
	e.dispatch(ctx, &running)
	running.Wait()

	// Other controls need not wait for the leases to end.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePause)
	defer cancel()
	_ = e.Store.Write(parting, func(tx *store.Tx) error { return e.release(tx, func(holder string) bool { return holder == e.holder }) })
}

func (e *Engine) dispatch(ctx context.Context, running *sync.WaitGroup) {
	var beaten time.Time
	for ctx.Err() == nil {
		moved := e.Store.Moved()
		if err := e.followSettings(ctx); err != nil {
			e.outwait(ctx, err)
		}
		jobs, next, err := e.claim(ctx)
		for _, j := range jobs {
			running.Go(func() { j.run(ctx) })
		}
		if hosts := e.working(); len(hosts) == 0 {
			beaten = time.Now()
		} else if time.Since(beaten) < heartbeat {
			next = earliest(next, beaten.Add(heartbeat))
		} else if beaten = time.Now(); err == nil {
			next, err = earliest(next, beaten.Add(heartbeat)), e.extendLeases(ctx, hosts)
		}
		if err != nil {
			e.outwait(ctx, err)
			continue
		}
		time.Sleep(gather)
		select {
		case <-ctx.Done():
		case <-moved:
		case <-e.ended:
		case <-time.After(time.Until(next)):
		}
	}
}

// outwait pauses after the store has failed, and reports whether to go on.
func (e *Engine) outwait(ctx context.Context, err error) bool {
	if ctx.Err() == nil {
		e.Logger.Error("cannot order certificates", "error", err)
	}
	return pace.Sleep(ctx, 3*storePause)
}

func (e *Engine) wake() {
	select {
	case e.ended <- struct{}{}:
	default:
	}
}

func (e *Engine) edges(ctx context.Context) (addresses []netip.Addr) {
	_ = e.Store.Read(ctx, func(tx *store.Tx) error { // With none, the host is checked again.
		nodes, err := tx.Fleet(time.Now())
		for _, node := range nodes {
			if public, _ := node.FleetNode(); node.State == wire.NodeLive {
				for _, address := range public.Addresses() {
					addresses = append(addresses, address.Unmap())
				}
			}
		}
		return err
	})
	return addresses
}

func (e *Engine) accountKey(directory string) func(context.Context) ([]byte, error) {
	name := "acme-account/" + directory
	return func(ctx context.Context) (key []byte, err error) {
		err = e.Store.Write(ctx, func(tx *store.Tx) (err error) {
			if key, err = tx.Secret(name); key != nil || err != nil {
				return err
			}
			if key, err = acme.NewKey(); err != nil {
				return err
			}
			return tx.SetSecret(name, key)
		})
		return key, err
	}
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
