package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// AddDrain stores a drain in a new Bearing, unless that node or site has one.
func (tx *Tx) AddDrain(d wire.Drain) error {
	return tx.steerIfChanged(`INSERT INTO drains VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, d.Kind, d.Name, d.Since.UnixMilli(), d.By)
}

// RemoveDrain ends a drain in a new Bearing, if there is one.
func (tx *Tx) RemoveDrain(target wire.DrainTarget) error {
	return tx.steerIfChanged(`DELETE FROM drains WHERE kind = $1 AND name = $2`, target.Kind, target.Name)
}

// Drains lists them, without their Nodes, by kind and then by name.
func (tx *Tx) Drains() (list []wire.Drain, err error) {
	var (
		kind, name, by string
		since          int64
	)
	err = tx.rows(`SELECT kind, name, since, actor FROM drains ORDER BY kind, name`, nil, []any{&kind, &name, &since, &by}, func() error {
		list = append(list, wire.Drain{DrainTarget: wire.DrainTarget{Kind: wire.DrainKind(kind), Name: name}, Since: time.UnixMilli(since).UTC(), By: by})
		return nil
	})
	return list, err
}

// Drained reports whether a node is drained, by its own name or by its site's.
func (tx *Tx) Drained(node, site string) (bool, error) {
	return tx.row(`SELECT 1 FROM drains WHERE kind = $1 AND name = $2 OR kind = $3 AND name = $4`,
		[]any{wire.DrainNode, node, wire.DrainSite, site}, new(int))
}

// markDrained sets Drained in those of nodes that are.
func (tx *Tx) markDrained(nodes []wire.NodeStatus) error {
	drains, err := tx.Drains()
	drained := make(map[wire.DrainTarget]bool, len(drains))
	for _, d := range drains {
		drained[d.DrainTarget] = true
	}
	for i := range nodes {
		n := &nodes[i]
		n.Drained = drained[wire.DrainTarget{Kind: wire.DrainNode, Name: n.Name}] || drained[wire.DrainTarget{Kind: wire.DrainSite, Name: n.Site}]
	}
	return err
}
