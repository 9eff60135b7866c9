// Package control decides which changes to tenants and templates are allowed,
// stores them, and tells nodes about them.
//
// Every change takes one road, whichever route or file it came by: it is
// validated, given a version and a rollout, and is on disk before it is
// acknowledged. At every moment each stored tenant is valid under its stored
// template, and each host has one holder. Private keys leave only for nodes.
// Package rollout takes it from there through the stages.
//
// Callers that wait, for the feed or for a rollout, are woken by the write that
// they wait for. Nothing on a common path reads all tenants.
package control

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/census"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/traffic"
	"github.com/bulkhead/bulkhead/internal/control/webhook"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Control's files in the data folder.
const (
	databaseFile = "control.db"
	keyFile      = "secret.key"
	tokenFile    = "token"
	rootFile     = "ca.pem"
)

// Options configure a Service.
type Options struct {
	// Data is the data folder, which is created if need be.
	Data string
	// KeyFile holds the key that encrypts the store. The default is Data/secret.key.
	KeyFile string
	// Token, if set, is the operator's token from now on. Otherwise the token is
	// the one in Data/token, or the last one given here, or a new one.
	Token string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Settled is false under `run`, until it calls Settle.
	Settled bool
	// Database is a PostgreSQL URL. Where it is empty, the store is SQLite under Data.
	Database string
	// Bake is how long a change stays in each stage but the last.
	Bake time.Duration
	// Soak is how long it must then serve requests to become last known good.
	Soak time.Duration
	// Now is the clock of rollouts. The default is time.Now.
	Now func() time.Time
	// Backups schedules backups.
	Backups BackupSchedule
	// Webhook, if it has a URL, is sent events.
	Webhook webhook.Receiver
	// Domains says how domains are looked up and proved.
	Domains DomainOptions
	// ACME says where certificates are ordered. It is off unless it has an issuer.
	ACME acme.Options
	// CheckData reads a whole file of platform data. Where it is nil, none can be put.
	CheckData func(wire.DataKind, []byte) (DataFacts, error)
}

// Service is the control plane. It is safe for concurrent use.
type Service struct {
	store     *store.Store
	authority atomic.Pointer[certs.Authority]
	options   Options
	tokens    tokenState
	logger    *slog.Logger
	outbox    *webhook.Outbox
	opened    time.Time

	fileProblems atomic.Pointer[fileProblems]
	firstPass    firstPass
	// bakeEnds fires when rollouts can move although no node reports.
	bakeEnds *time.Timer
	reports  reportQueue
	notices  noticeState
	proofs   proofState
	data     dataState
	logs     *logState
	traffic  *traffic.History
	watches  *watchState
	steering fleetCache
	tunnels  tunnelState

	layerCache layerCache
	headcounts rollout.Headcounts
	bureau     *census.Bureau

	closing    <-chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts control on a data folder. ctx bounds only the opening.
func Open(ctx context.Context, options Options) (*Service, error) {
	if err := os.MkdirAll(options.Data, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	db, err := store.Open(ctx, cmp.Or(options.Database, filepath.Join(options.Data, databaseFile)),
		cmp.Or(options.KeyFile, filepath.Join(options.Data, keyFile)))
	if err != nil {
		return nil, err
	}
	s := &Service{store: db, options: options, bakeEnds: time.NewTimer(time.Hour), logger: cmp.Or(options.Logger, slog.Default())}
	s.outbox, s.opened = webhook.New(db, options.Webhook, s.logger), time.Now()
	s.logs, s.reports.turn = newLogState(), make(chan struct{}, 1)
	s.traffic = traffic.New(db.Annex(), s.now, s.logger)
	s.watches = newWatchState()
	s.firstPass.done.Store(options.Settled)
	s.firstPass.served.Store(options.Settled)

	err = s.loadAuthority(ctx, filepath.Join(options.Data, rootFile))
	if err == nil {
		err = s.plantSeed(ctx)
	}
	if err == nil {
		err = s.loadToken(ctx, options.Token, filepath.Join(options.Data, tokenFile))
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}

	life, stop := context.WithCancel(context.Background())
	s.closing, s.stop = life.Done(), stop
	s.bureau = census.New(life, s.tenantNames, census.Budget)
	s.background.Go(func() { s.keepRolling(life) })
	s.background.Go(func() { s.keepAgeing(life) })
	s.background.Go(func() { s.keepRenewing(life) })
	s.background.Go(func() { s.keepDomains(life) })
	s.background.Go(func() { s.keepIssuing(life) })
	s.background.Go(func() { s.keepBackingUp(life) })
	s.background.Go(func() { s.keepOrdering(life) })
	s.background.Go(func() { s.keepTidying(life) })
	s.background.Go(func() { s.keepLogs(life) })
	s.background.Go(func() { s.traffic.Run(life) })
	s.background.Go(func() { s.shareWatches(life) })
	s.background.Go(func() { s.outbox.Run(life) })
	return s, nil
}

// Logger returns the logger that the service writes to.
func (s *Service) Logger() *slog.Logger { return s.logger }

// Close releases those who wait, and closes the store.
func (s *Service) Close() error {
	s.stop()
	s.background.Wait()
	s.bureau.Wait()
	return s.store.Close()
}
