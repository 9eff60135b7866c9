package rollout

import "github.com/bulkhead/bulkhead/internal/control/store"

// Rewind asks for a document to return to an earlier version.
type Rewind struct{ From, To store.Version }

// Rewinds lists the documents whose stored version has failed. Call it once all
// failures are in, since one may be of the version before. The caller returns each
// document to its earlier version, as a change, or else calls Abandon. A document
// that was new is not listed: it stays, so that it can be read and put right.
func (p *Pass) Rewinds() (rewinds []Rewind, _ error) {
	seen := make(map[uint64]bool, len(p.failedHeads))
	for _, failed := range p.failedHeads {
		to, err := p.tx.LastSound(failed.Ref, failed.Number, false)
		if err != nil {
			return nil, err
		}
		if to.ID != 0 && (to.Live || to.Landed.IsZero()) && !seen[failed.ID] {
			seen[failed.ID] = true
			rewinds = append(rewinds, Rewind{From: failed, To: to})
		}
	}
	return rewinds, nil
}

// Abandon fails the changes that a rewind would have sent out again.
func (p *Pass) Abandon(r Rewind) error {
	landed, err := p.tx.LastSound(r.From.Ref, r.From.Number, true)
	if err != nil {
		return err
	}
	return p.tx.Fail(r.From.Ref, landed.ID, r.From.ID, r.From.Failure, r.From.Reason, p.now)
}
