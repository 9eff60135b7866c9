package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	orderPollEvery = 100 * time.Millisecond
	// controlAwayFor is how long control may give no answer. Under `run`, an upgrade replaces it.
	controlAwayFor = 3 * time.Minute
)

// orderFlags are those of the commands that give the nodes an order.
type orderFlags struct {
	apiFlags
	Cancel  bool          `env:"-" help:"Stop the order that is under way. Upgraded nodes go back."`
	Standby bool          `env:"-" help:"Give the order to the standby nodes, which are otherwise left alone, and to no others."`
	Timeout time.Duration `placeholder:"DURATION" help:"How long to wait (default: until it ends). The order goes on afterwards."`
	Yes     bool          `hidden:"" help:"Accepted, as by every command that changes something. No question is asked."`
}

// order gives or cancels an order, and follows it to its end.
func (f *orderFlags) order(con *console, request wire.OrderRequest) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, order, wanted := context.Background(), (*wire.FleetOrder)(nil), wire.OrderDone
	if f.Cancel {
		wanted = wire.OrderCancelled
		order, err = cancelOrder(ctx, client, request.Kind)
	} else {
		request.Standby = f.Standby
		order, err = client.Order(ctx, request)
	}
	if err != nil {
		return err
	}
	if order, err = f.follow(ctx, con, client, order); err != nil {
		return err
	}
	if f.JSON {
		if err := con.json(order); err != nil {
			return err
		}
	}
	switch {
	case !order.Ended():
		return fmt.Errorf("%s %s has not ended within the timeout, and goes on; GET /v1/orders/%[2]s shows it, and `bulkhead %[1]s --cancel` stops it", order.Kind, order.ID)
	case order.State != wanted:
		return fmt.Errorf("the %s stopped: %s", order.Kind, order.Reason)
	case !f.JSON:
		con.printf("The %s is %s.", order.Kind, order.State)
	}
	return nil
}

func cancelOrder(ctx context.Context, client *wire.Client, kind wire.OrderKind) (*wire.FleetOrder, error) {
	latest, err := client.GetOrder(ctx, wire.LatestOrder)
	if wire.IsStatus(err, http.StatusNotFound) || err == nil && (latest.Kind != kind || latest.Ended()) {
		return nil, fmt.Errorf("no %s is under way; there is nothing to cancel", kind)
	} else if err != nil {
		return nil, err
	}
	return client.CancelOrder(ctx, latest.ID)
}

// follow prints each node's result as it comes, and returns the order as it last was.
func (f *orderFlags) follow(ctx context.Context, con *console, client *wire.Client, order *wire.FleetOrder) (*wire.FleetOrder, error) {
	if f.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.Timeout)
		defer cancel()
	}
	shown, printed := con.progress(), map[string]wire.OrderState{}
	defer shown.clear()
	for answered := time.Now(); ; {
		for _, n := range order.Nodes {
			if result := partResult(order.Kind, n); result != "" && printed[n.Name] != n.State && !f.JSON {
				shown.clear()
				con.printf("node %s, stage %d: %s", n.Name, n.Stage, result)
			}
			printed[n.Name] = n.State
		}
		if order.Ended() || ctx.Err() != nil {
			return order, nil
		}
		shown.note(plain(orderProgress(order)))
		time.Sleep(orderPollEvery)
		latest, err := client.GetOrder(ctx, order.ID)
		problem, refused := errors.AsType[*wire.Problem](err)
		switch {
		case err == nil:
			order, answered = latest, time.Now()
		case refused && problem.Status < http.StatusInternalServerError, time.Since(answered) > controlAwayFor:
			return nil, fmt.Errorf("lost sight of %s %s, which may go on: %w", order.Kind, order.ID, err)
		}
	}
}

func partResult(kind wire.OrderKind, n wire.NodeOrder) string {
	switch n.State {
	case wire.OrderDone:
		if kind == wire.Rebuild {
			return "rebuilt"
		}
		return "upgraded, and runs " + n.Version
	case wire.OrderReturned:
		return "went back to " + n.Version
	case wire.OrderSkipped:
		return "skipped, as " + n.Reason
	case wire.OrderFailed:
		return "failed: " + n.Reason
	default:
		return ""
	}
}

func orderProgress(order *wire.FleetOrder) string {
	done, doing := 0, "waiting for nodes"
	if !order.Until.IsZero() {
		doing = fmt.Sprintf("stage %d bakes for %v", order.Stage, max(time.Until(order.Until), 0).Round(time.Second))
	}
	for _, n := range order.Nodes {
		switch n.State {
		case wire.OrderDone:
			done++
		case wire.OrderWorking, wire.OrderReturning:
			doing = fmt.Sprintf("%s in stage %d is %s", n.Name, n.Stage, n.State)
		}
	}
	return fmt.Sprintf("%s: %d of %s; %s", order.Kind, done, count(len(order.Nodes), "node"), doing)
}
