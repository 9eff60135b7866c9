package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// drillRecorder tells control of drills. With no client it does nothing.
type drillRecorder struct {
	client *wire.Client
	con    *console
	// lost says that a result did not reach control.
	lost bool
}

// recorder makes sure that a result can be recorded, before any time is spent on it.
func (d *drillCommand) recorder(ctx context.Context, con *console) (r *drillRecorder, err error) {
	if r = (&drillRecorder{con: con}); !d.Record {
		return r, nil
	}
	if r.client, err = d.connect(); err == nil {
		err = r.check(ctx)
	}
	if err != nil {
		r.close()
		return nil, fmt.Errorf("the drill was not started, since it could not be recorded: %w", err)
	}
	return r, nil
}

func (r *drillRecorder) check(ctx context.Context) error {
	token, err := r.client.Whoami(ctx)
	if err != nil {
		return err
	}
	if token.Scope != wire.ScopeOperator {
		return fmt.Errorf("the token is of %s scope; use an operator's", token.Scope)
	}
	if _, err = r.client.Drills(ctx); wire.IsStatus(err, http.StatusNotFound) {
		return errors.New("this address keeps no record of drills; give --admin the address of a control of this release")
	}
	return err
}

func (r *drillRecorder) add(ctx context.Context, name string, passed bool) {
	if r.client == nil {
		return
	}
	switch _, err := r.client.RecordDrill(ctx, wire.DrillResult{Name: name, Passed: passed}); {
	case err != nil:
		r.lost = true
		r.con.warnf("bulkhead: %s was not recorded: %v", name, err)
	case passed:
		r.con.warnf("Recorded that %s passed.", name)
	default:
		r.con.warnf("Recorded that %s failed, so posture does not count it.", name)
	}
}

func (r *drillRecorder) close() {
	if r.client != nil {
		r.client.Close()
	}
}
