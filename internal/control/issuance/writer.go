package issuance

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// batchWrites is how many steps share a transaction. It bounds how long a change to a tenant waits behind them.
const batchWrites = 64

// change is a step's record. It is given the host as it is stored now, which a commit or the operator may have
// changed, and may be called again. It gives up the lease by clearing Holder.
type change func(*batch, *store.Issuance) error

// write is a change that waits for a transaction.
type write struct {
	host   string
	change change
	// row is what was stored, and is zero if the lease had been lost.
	row  store.Issuance
	done chan error
}

// batch is a transaction that several jobs share.
type batch struct {
	*Engine
	tx  *store.Tx
	now time.Time
	// changed holds the hosts whose certificate, state or error has, and renewed the tenants that nodes must read again.
	changed []string
	renewed map[string]bool
	news    []news
}

// update stores a change, and waits while the store fails. It returns errOver unless the job is to go on.
func (j *job) update(change change) error {
	w := &write{host: j.host, change: change, done: make(chan error, 1)}
	for {
		select {
		case j.writes <- w:
		case <-j.life.Done():
			return errOver
		}
		if <-w.done == nil {
			break
		}
	}
	if j.row = w.row; w.row.Holder == "" {
		return errOver
	}
	return nil
}

// finish is update for a job's last change.
func (j *job) finish(change change) error {
	return j.update(func(b *batch, i *store.Issuance) error {
		i.Holder = ""
		return change(b, i)
	})
}

// keepWriting gives the changes that wait one transaction, and so one sync.
func (e *Engine) keepWriting(ctx context.Context) {
	var summary <-chan time.Time
	for {
		var writes []*write
		select {
		case <-ctx.Done():
			return
		case <-summary:
			summary = nil
			e.summarise(ctx)
			continue
		case w := <-e.writes:
			writes = append(writes, w)
		}
		for more := true; more && len(writes) < batchWrites; {
			select {
			case w := <-e.writes:
				writes = append(writes, w)
			default:
				more = false
			}
		}
		err := e.commit(ctx, writes)
		if err != nil {
			e.outwait(ctx, err)
		}
		for _, w := range writes {
			// One change that can never be stored must not hold back the rest.
			if err != nil && len(writes) > 1 {
				w.done <- e.commit(ctx, []*write{w})
			} else {
				w.done <- err
			}
		}
		if summary == nil && len(e.untold) > 0 {
			summary = time.After(summaryEvery)
		}
	}
}

func (e *Engine) commit(ctx context.Context, writes []*write) error {
	b := &batch{Engine: e, renewed: map[string]bool{}}
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		b.tx, b.now = tx, time.Now()
		for _, w := range writes {
			if err := b.apply(w); err != nil {
				return err
			}
		}
		if err := e.Changed(tx, b.changed...); err != nil {
			return err
		}
		for name := range b.renewed {
			if err := announce(tx, name, b.now); err != nil {
				return err
			}
		}
		return b.sendNews()
	})
	if err == nil {
		b.logNews()
	}
	return err
}

func (b *batch) apply(w *write) error {
	i, err := b.tx.Issuance(w.host)
	if w.row = (store.Issuance{}); i.Holder != b.holder || err != nil {
		return err
	}
	before, told := i, len(b.news)
	if err := w.change(b, &i); err != nil {
		return err
	}
	if before.State == store.IssuanceRetired {
		i.Holder, b.news = "", b.news[:told]
		i.Retire(b.now)
	} else if i.Holder == "" || i.State != before.State {
		b.changed = append(b.changed, i.Host)
	}
	w.row = i
	return b.tx.SaveIssuance(&i)
}
