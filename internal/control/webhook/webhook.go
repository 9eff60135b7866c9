// Package webhook delivers control's events to the operator.
//
// An event is stored by the transaction that causes it, and is then sent at least once
// and in order, by one control at a time. Nothing waits for the receiver, and its URL
// reaches neither the log nor the store.
package webhook

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The outbox drops its oldest events past maxPending.
	maxPending = 2000
	// MaxAge is how long an event may wait before it is dropped.
	MaxAge = 24 * time.Hour
	// The pause after a failure doubles from firstPause to lastPause.
	firstPause = 250 * time.Millisecond
	lastPause  = 15 * time.Second
	// lease is how long other controls leave an attempt to the one that began it.
	lease = sendTimeout + 2*time.Second
	// lookEvery bounds the wait for what another control has left in the outbox.
	lookEvery = 2 * time.Second
	// After burst events at once, they go one every spacing.
	burst   = 200
	spacing = time.Second
	// An event that the receiver finds wrong in itself is dropped after maxRefusals, so that the rest pass.
	maxRefusals = 8
)

// Outbox is the way to one receiver. A nil Outbox takes events, and sends none.
type Outbox struct {
	receiver Receiver
	store    *store.Store
	logger   *slog.Logger
	added    chan struct{}
	// refusals counts those of the letter with the number refused. Both are Run's.
	refused  int64
	refusals int
}

// New returns the outbox of a store, or nil where the receiver has no URL.
func New(db *store.Store, receiver Receiver, logger *slog.Logger) *Outbox {
	if receiver.URL == "" {
		return nil
	}
	return &Outbox{receiver: receiver, store: db, logger: logger, added: make(chan struct{}, 1)}
}

// forChat keeps clients' text from making links or mentions.
var forChat = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "\n", " ", "\r", " ")

// Add stores an event as part of tx. It gives it its ID and time, and escapes its text.
func (o *Outbox) Add(tx *store.Tx, event wire.Event) error {
	if o == nil {
		return nil
	}
	event.ID, event.Time, event.Text = strings.ToLower(rand.Text()), time.Now().UTC(), forChat.Replace(event.Text)
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	select {
	case o.added <- struct{}{}:
	default:
	}
	return tx.AddLetter(string(body), event.Time, maxPending)
}

// Status returns how delivery stands, or nil.
func (o *Outbox) Status(tx *store.Tx) (*wire.WebhookStatus, error) {
	if o == nil {
		return nil, nil
	}
	courier, err := tx.Courier()
	return &courier.WebhookStatus, err
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	var paced time.Time
	for o != nil && ctx.Err() == nil {
		letter, holder, wait := o.claim(ctx)
		if holder == "" {
			o.await(ctx, wait)
			continue
		}
		o.settle(ctx, letter, holder, o.receiver.send(ctx, letter.Body))
		if earliest := time.Now().Add(-burst * spacing); paced.Before(earliest) {
			paced = earliest
		}
		paced = paced.Add(spacing)
		pace.Sleep(ctx, time.Until(paced))
	}
}

// await returns when a letter may be due.
func (o *Outbox) await(ctx context.Context, wait time.Duration) {
	for due := false; !due; wait = lookEvery {
		select {
		case <-ctx.Done():
			return
		case <-o.added:
			return // claim is a write, so it comes after the one that added
		case <-time.After(min(wait, lookEvery)):
		}
		_ = o.store.Read(ctx, func(tx *store.Tx) error {
			courier, err := tx.Courier()
			due = courier.Pending > 0
			return err
		})
	}
}

// claim takes the first letter if it is due. Otherwise holder is empty.
func (o *Outbox) claim(ctx context.Context) (letter store.Letter, holder string, wait time.Duration) {
	err := o.store.Write(ctx, func(tx *store.Tx) error {
		courier, err := tx.Courier()
		if wait = lookEvery; courier.Pending == 0 || err != nil {
			return err
		}
		// A longer wait than any that is set comes of a clock that has gone back.
		if wait = time.Until(courier.Due); wait > 0 && wait < 4*lastPause {
			return nil
		}
		expired, err := tx.ExpireLetters(time.Now().Add(-MaxAge))
		if err != nil {
			return err
		}
		if letter, err = tx.FirstLetter(); err != nil {
			return err
		}
		if courier.Dropped += expired; letter.Number != 0 {
			holder = rand.Text()
			courier.Holder, courier.Due = holder, time.Now().Add(lease)
		}
		return tx.SaveCourier(&courier)
	})
	if err != nil {
		return letter, "", lookEvery // reports fail too, and say why
	}
	return letter, holder, wait
}

// settle records an attempt. If that fails, the letter goes again when its lease ends.
func (o *Outbox) settle(ctx context.Context, letter store.Letter, holder string, failed *failure) {
	if o.refused != letter.Number {
		o.refused, o.refusals = letter.Number, 0
	}
	if failed != nil && failed.refusal {
		o.refusals++
	}
	stopping := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	_ = o.store.Write(ctx, func(tx *store.Tx) error {
		courier, err := tx.Courier()
		if courier.Holder != holder || err != nil {
			return err
		}
		courier.Holder, courier.Due = "", time.Now()
		var removed int
		switch {
		case failed == nil:
			if courier.Failures > 0 {
				o.logger.Info("the webhook takes events again")
			}
			removed, err = tx.RemoveLetter(letter.Number)
			courier.Delivered, courier.Failures, courier.LastError = courier.Delivered+removed, 0, ""
		case stopping:
		case o.refusals >= maxRefusals:
			o.logger.Error("the webhook keeps refusing an event, so it is dropped", "error", failed.reason)
			removed, err = tx.RemoveLetter(letter.Number)
			courier.Dropped += removed
		default:
			if failed.reason != courier.LastError {
				o.logger.Warn("the webhook does not take events, so they wait; check --webhook and its receiver", "error", failed.reason)
			}
			courier.Due = courier.Due.Add(min(firstPause<<min(courier.Failures, 10), lastPause))
			courier.Failures, courier.LastError = courier.Failures+1, failed.reason
		}
		if err != nil {
			return err
		}
		return tx.SaveCourier(&courier)
	})
}
