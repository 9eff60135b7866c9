package store

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// ordersKept is how many orders the store remembers.
const ordersKept = 100

const latestOrder = `number = (SELECT MAX(number) FROM orders)`

// Order is a stored order.
type Order struct {
	wire.FleetOrder
	// Tended is when a control last saved it.
	Tended time.Time
}

// Order returns an order by its ID or wire.LatestOrder, or nil.
func (tx *Tx) Order(id string) (*Order, error) {
	if id == wire.LatestOrder {
		return tx.order(latestOrder)
	}
	return tx.order(`id = $1`, id)
}

// RunningOrder returns the order that has not ended, or nil.
func (tx *Tx) RunningOrder() (*Order, error) { return tx.order(latestOrder + ` AND running`) }

func (tx *Tx) order(where string, args ...any) (*Order, error) {
	var (
		body   string
		tended int64
	)
	if found, err := tx.row(`SELECT body, tended FROM orders WHERE `+where, args, &body, &tended); !found {
		return nil, err
	}
	o := &Order{Tended: time.UnixMilli(tended)}
	return o, json.Unmarshal([]byte(body), &o.FleetOrder)
}

// OrdersFor returns a node's part in the running order, if that has been tended since a time.
func (tx *Tx) OrdersFor(node string, since time.Time) ([]wire.Order, error) {
	var part string
	found, err := tx.row(`SELECT part FROM orders WHERE `+latestOrder+` AND running AND node <> '' AND node = $1 AND tended >= $2`,
		[]any{node, since.UnixMilli()}, &part)
	if !found {
		return nil, err
	}
	orders := make([]wire.Order, 1)
	return orders, json.Unmarshal([]byte(part), &orders[0])
}

// SaveOrder adds or replaces an order. node, if not empty, is to carry out part now.
func (tx *Tx) SaveOrder(o *Order, node string, part wire.Order) error {
	body, bodyErr := json.Marshal(o.FleetOrder)
	partText, partErr := json.Marshal(part)
	if err := errors.Join(bodyErr, partErr); err != nil {
		return err
	}
	values := []any{o.ID, !o.Ended(), o.Tended.UnixMilli(), node, string(partText), string(body)}
	updated, err := tx.count(`UPDATE orders SET running = $2, tended = $3, node = $4, part = $5, body = $6 WHERE id = $1`, values...)
	if updated > 0 || err != nil {
		return err
	}
	var last int64
	if _, err := tx.row(`SELECT COALESCE(MAX(number), 0) FROM orders`, nil, &last); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM orders WHERE number <= $1`, last+1-ordersKept); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO orders (id, running, tended, node, part, body, number) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		append(values, last+1)...)
}
