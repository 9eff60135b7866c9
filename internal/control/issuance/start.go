package issuance

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/netip"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// settingsSecret holds a digest of the options and zones with which hosts were last tried.
	settingsSecret = "acme-settings"
	// pageHosts is how many hosts share a transaction that goes through many.
	pageHosts = 256
)

// start takes over from the control that ran before.
func (e *Engine) start(ctx context.Context) error {
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		// One control at a time has a store that is a file.
		if err := e.release(tx, func(string) bool { return !e.Store.Shared() }); err != nil {
			return err
		}
		return endOutages(tx, e.ACME)
	})
}

// followSettings has each host that is held up tried again if the options, or the DNS servers'
// zones, are not those of the last such time, since the new ones may be the fix.
func (e *Engine) followSettings(ctx context.Context) error {
	var zones []string
	err := e.Store.Read(ctx, func(tx *store.Tx) (err error) {
		zones, err = tx.Zones(time.Now())
		return err
	})
	if err != nil {
		return err
	}
	settings, err := json.Marshal([]any{e.ACME, netip.AddrPort(e.Resolver)})
	digest := sha256.Sum256(append(settings, strings.Join(zones, " ")...))
	// Controls with different options are not to undo each other's digest for ever.
	if err != nil || digest == e.settings {
		return err
	}
	var before []byte
	err = e.Store.Read(ctx, func(tx *store.Tx) (err error) {
		before, err = tx.Secret(settingsSecret)
		return err
	})
	if err == nil && !bytes.Equal(before, digest[:]) {
		err = e.retryHeldUp(ctx, digest[:])
	}
	if err == nil {
		e.settings = digest
	}
	return err
}

func (e *Engine) retryHeldUp(ctx context.Context, digest []byte) error {
	for _, state := range []store.IssuanceState{store.IssuanceUnsupported, store.IssuanceFailed, store.IssuanceLimited, store.IssuanceWaiting} {
		err := eachPage(ctx, e.Store, store.IssuanceFilter{State: state}, retry)
		if err != nil {
			return err
		}
	}
	return e.Store.Write(ctx, func(tx *store.Tx) error { return tx.ReplaceSecret(settingsSecret, digest) })
}

// eachPage visits hosts, in a transaction for each page of them.
func eachPage(ctx context.Context, db *store.Store, filter store.IssuanceFilter, visit func(*store.Tx, *store.Issuance) error) (err error) {
	for after, more := "", true; more && err == nil; {
		err = db.Write(ctx, func(tx *store.Tx) error {
			page, err := tx.Issuances(filter, after, pageHosts)
			more = len(page) == pageHosts
			for n := 0; n < len(page) && err == nil; n++ {
				after, err = page[n].Host, visit(tx, &page[n])
			}
			return err
		})
	}
	return err
}

// release ends the leases of some holders.
func (*Engine) release(tx *store.Tx, gone func(holder string) bool) error {
	held, err := tx.HeldIssuances()
	for n := 0; n < len(held) && err == nil; n++ {
		if i := &held[n]; gone(i.Holder) {
			if i.Holder, i.Due = "", time.Now(); i.State == store.IssuanceRetired {
				i.Retire(i.Due)
			}
			tx.Stir()
			err = tx.SaveIssuance(i)
		}
	}
	return err
}
