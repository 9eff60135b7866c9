package issuance

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/netip"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// settingsSecret holds a digest of the options that control last started with.
	settingsSecret = "acme-settings"
	// pageHosts is how many hosts share a transaction that goes through many.
	pageHosts = 256
)

// start takes over from the control that ran before. If that had other options, each
// host that is held up is tried again, since the new ones may be the fix.
func (e *Engine) start(ctx context.Context) error {
	settings, err := json.Marshal([]any{e.ACME, netip.AddrPort(e.Resolver)})
	if err != nil {
		return err
	}
	digest, before := sha256.Sum256(settings), []byte(nil)
	err = e.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if before, err = tx.Secret(settingsSecret); err != nil {
			return err
		}
		// One control at a time has a store that is a file.
		if err := e.release(tx, func(string) bool { return !e.Store.Shared() }); err != nil {
			return err
		}
		return endOutages(tx, e.ACME)
	})
	if err != nil || bytes.Equal(before, digest[:]) {
		return err
	}
	for _, state := range []store.IssuanceState{store.IssuanceUnsupported, store.IssuanceFailed, store.IssuanceLimited, store.IssuanceWaiting} {
		err := eachPage(ctx, e.Store, store.IssuanceFilter{State: state}, retry)
		if err != nil {
			return err
		}
	}
	return e.Store.Write(ctx, func(tx *store.Tx) error { return tx.ReplaceSecret(settingsSecret, digest[:]) })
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
