package store

// Counters are the store's running totals.
type Counters struct {
	// LastSeq is the last sequence number taken, and so the head of the change log.
	LastSeq uint64
	// LastWrite is the last that a write to a document took. Two transactions that
	// see the same LastWrite see the same documents.
	LastWrite                   uint64
	Tenants, Templates, Domains int
}

// Counters returns the totals, with this transaction's own changes.
func (tx *Tx) Counters() Counters { return tx.counters }

func (tx *Tx) loadCounters() error {
	c := &tx.counters
	_, err := tx.row(`SELECT last_seq, last_write, tenants, templates, domains FROM counters`,
		nil, &c.LastSeq, &c.LastWrite, &c.Tenants, &c.Templates, &c.Domains)
	return err
}

func (tx *Tx) saveCounters() error {
	c := tx.counters
	return tx.exec(`UPDATE counters SET last_seq = $1, last_write = $2, tenants = $3, templates = $4, domains = $5`,
		c.LastSeq, c.LastWrite, c.Tenants, c.Templates, c.Domains)
}

// Stir takes a sequence number that names nothing. Everyone who waits on the store
// wakes, and every node reports when it has come that far.
func (tx *Tx) Stir() uint64 { return tx.takeSeqs(1) }

// takeSeqs takes count sequence numbers, and returns the last.
func (tx *Tx) takeSeqs(count int) uint64 {
	tx.counters.LastSeq += uint64(count)
	return tx.counters.LastSeq
}

// noteWrite takes the sequence number of a write to a document.
func (tx *Tx) noteWrite() uint64 {
	tx.counters.LastWrite = tx.Stir()
	return tx.counters.LastWrite
}
