package store

// Receipt is the position up to which a node has applied purges and challenges.
type Receipt struct {
	Log string
	Seq uint64
}

// SaveReceipt replaces a node's, and drops those of nodes that have been forgotten.
func (tx *Tx) SaveReceipt(node string, r Receipt) error {
	if err := tx.exec(`DELETE FROM receipts WHERE node = $1 OR node NOT IN (SELECT name FROM nodes)`, node); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO receipts VALUES ($1, $2, $3)`, node, r.Log, r.Seq)
}

// Receipts returns those that are stored, by node.
func (tx *Tx) Receipts() (map[string]Receipt, error) {
	var (
		node string
		r    Receipt
	)
	all := map[string]Receipt{}
	return all, tx.rows(`SELECT node, log, seq FROM receipts`, nil, []any{&node, &r.Log, &r.Seq}, func() error {
		all[node] = r
		return nil
	})
}
