package store

// Counters are the store's running totals.
type Counters struct {
	// LastSeq is the last sequence number taken. Every write to a document takes
	// one, so two transactions that see the same LastSeq see the same documents.
	LastSeq uint64
	// Applied is the furthest that any node has come in the change log.
	Applied                     uint64
	Tenants, Templates, Domains int
}

// Counters returns the totals, with this transaction's own changes.
func (tx *Tx) Counters() Counters { return tx.counters }

func (tx *Tx) loadCounters() error {
	c := &tx.counters
	_, err := tx.row(`SELECT last_seq, applied, tenants, templates, domains FROM counters`,
		nil, &c.LastSeq, &c.Applied, &c.Tenants, &c.Templates, &c.Domains)
	return err
}

func (tx *Tx) saveCounters() error {
	c := tx.counters
	return tx.exec(`UPDATE counters SET last_seq = $1, applied = $2, tenants = $3, templates = $4, domains = $5`,
		c.LastSeq, c.Applied, c.Tenants, c.Templates, c.Domains)
}

func (tx *Tx) nextSeq() uint64 {
	tx.counters.LastSeq++
	return tx.counters.LastSeq
}
