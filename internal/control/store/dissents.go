package store

// Dissent is a standby node's verdict against the release of a tenant that it is to serve.
type Dissent struct {
	Node, Name, Reason string
	// Chosen is that release's, as in Aged. Since is the Chosen of the first in a row that the node has faulted.
	Chosen, Since uint64
}

// Dissents lists a node's.
func (tx *Tx) Dissents(node string) (list []Dissent, err error) {
	d := Dissent{Node: node}
	err = tx.rows(`SELECT name, since, chosen, reason FROM dissents WHERE node = $1`, []any{node}, []any{&d.Name, &d.Since, &d.Chosen, &d.Reason}, func() error {
		list = append(list, d)
		return nil
	})
	return list, err
}

// AddDissent adds one, or replaces all but the Since of an earlier one.
func (tx *Tx) AddDissent(d Dissent) error {
	return tx.exec(`INSERT INTO dissents VALUES ($1, $2, $3, $3, $4) ON CONFLICT (node, name) DO UPDATE SET chosen = $3, reason = $4`,
		d.Node, d.Name, d.Chosen, d.Reason)
}

// RemoveDissent removes one.
func (tx *Tx) RemoveDissent(d Dissent) error {
	return tx.exec(`DELETE FROM dissents WHERE node = $1 AND name = $2`, d.Node, d.Name)
}

// ForgetDissents removes a node's.
func (tx *Tx) ForgetDissents(node string) error {
	return tx.exec(`DELETE FROM dissents WHERE node = $1`, node)
}
