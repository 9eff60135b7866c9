package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// stalledAfter is how long a node may report without coming any further in the log.
const stalledAfter = 30 * time.Second

// Node is what a node last reported.
type Node struct {
	wire.NodeStatus
	Holding []wire.Hold
	// Expires is when it counts as dead, and Advanced when it last came further or had caught up.
	Expires, Advanced time.Time
}

// Fleet lists every node that has reported and is not forgotten, as it stands at now.
func (tx *Tx) Fleet(now time.Time) ([]Node, error) { return tx.nodes("", math.MaxInt32, now) }

// Nodes lists a page of those nodes, in order of name.
func (tx *Tx) Nodes(after string, limit int) ([]wire.NodeStatus, error) {
	return tx.statuses(after, limit, time.Now())
}

// AllNodes lists them all, as they stand at now.
func (tx *Tx) AllNodes(now time.Time) ([]wire.NodeStatus, error) {
	return tx.statuses("", math.MaxInt32, now)
}

func (tx *Tx) statuses(after string, limit int, now time.Time) ([]wire.NodeStatus, error) {
	nodes, err := tx.nodes(after, limit, now)
	list := make([]wire.NodeStatus, len(nodes))
	for i := range nodes {
		list[i] = nodes[i].NodeStatus
	}
	if err != nil {
		return nil, err
	}
	return list, tx.markDrained(list)
}

// StandbyNodes lists those of the standby fleet, and reads no others.
func (tx *Tx) StandbyNodes(now time.Time) ([]Node, error) {
	return tx.nodesWhere(now, `standby > 0 ORDER BY name`)
}

func (tx *Tx) nodes(after string, limit int, now time.Time) ([]Node, error) {
	return tx.nodesWhere(now, `name > $1 ORDER BY name LIMIT $2`, after, limit)
}

func (tx *Tx) nodesWhere(now time.Time, clause string, args ...any) (list []Node, err error) {
	var (
		name, info, holding         string
		applied                     uint64
		reported, expires, advanced int64
	)
	err = tx.rows(`SELECT name, applied, reported, expires, advanced, info, holding FROM nodes WHERE `+clause,
		args, []any{&name, &applied, &reported, &expires, &advanced, &info, &holding}, func() error {
			n := Node{Expires: time.UnixMilli(expires), Advanced: time.UnixMilli(advanced)}
			n.Name, n.Applied, n.Reported = name, applied, time.UnixMilli(reported).UTC()
			n.Behind = tx.counters.LastSeq - min(applied, tx.counters.LastSeq)
			err := errors.Join(json.Unmarshal([]byte(info), &n.NodeInfo), json.Unmarshal([]byte(holding), &n.Holding))
			n.Judge(now)
			list = append(list, n)
			return err
		})
	return list, err
}

// Judge sets the node's State.
func (n *Node) Judge(now time.Time) {
	if n.Unfit == "" && n.Reported.Sub(n.Advanced) > stalledAfter {
		n.Unfit = "it has stopped taking changes; see its log"
	}
	switch {
	case now.After(n.Expires):
		n.State = wire.NodeDead
	case n.Unfit != "":
		n.State = wire.NodeUnfit
	default:
		n.State = wire.NodeLive
	}
}

// SaveNode adds or replaces a node.
func (tx *Tx) SaveNode(n *Node) error {
	info, infoErr := json.Marshal(n.NodeInfo)
	holding, holdingErr := json.Marshal(n.Holding)
	if err := errors.Join(infoErr, holdingErr); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO nodes (name, applied, reported, expires, advanced, info, holding, layer_of, standby) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (name) DO UPDATE SET applied = $2, reported = $3, expires = $4, advanced = $5, info = $6, holding = $7, layer_of = $8, standby = $9`,
		n.Name, n.Applied, n.Reported.UnixMilli(), n.Expires.UnixMilli(), n.Advanced.UnixMilli(), string(info), string(holding),
		sql.NullString{String: escape(n.LayerGroup()), Valid: n.IsLayer()}, n.Standby.Milliseconds())
}

// RemoveNode forgets a node, and its own drain.
func (tx *Tx) RemoveNode(name string) error {
	if err := tx.RemoveDrain(wire.DrainTarget{Kind: wire.DrainNode, Name: name}); err != nil {
		return err
	}
	if err := tx.ForgetDissents(name); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM workforces WHERE node = $1`, name); err != nil {
		return err
	}
	return tx.steerIfChanged(`DELETE FROM nodes WHERE name = $1`, name)
}
