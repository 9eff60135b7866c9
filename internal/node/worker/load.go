package worker

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// reloadAfter spaces out the attempts to load a tenant that failed.
const reloadAfter = time.Second

var errQuarantined = message.Refusal(message.Unloadable, "the tenant is quarantined")

// load reads a tenant. Where that fails, the version that is loaded serves on. Only a
// cell loads a release that the store holds in quarantine.
func (d *directory) load(name string, old *entry) (*entry, error) {
	e := &entry{name: name, generation: d.board.Generation(name)}
	e.seen = e.generation.Load()
	packed := board.NewName(name)
	defer d.trail.End(d.trail.Begin(&packed, board.Loading, board.Now()))
	data, err := d.store.Read(name)
	// After the image is read, since a quarantine is stored before its image is.
	if inCell := d.index >= len(d.board.Workers); !inCell && d.store.Quarantined(name) != "" {
		if img, err := image.Open(data); err == nil && string(img.Name()) == name {
			e.tenant, e.data = edge.Sealed(img), data
		}
		e.failure = errQuarantined
		return e, nil
	}
	if old != nil && old.failure == nil {
		e.tenant, e.data = old.tenant, old.data
	}
	if err == nil && (e.tenant == nil || !bytes.Equal(data, e.data) || e.tenant.Pulse.ReloadAsked()) {
		err = d.start(e, data)
	}
	if err == nil {
		return e, nil
	}
	e.retryAt, e.missing = board.Now()+board.Time(reloadAfter), errors.Is(err, fs.ErrNotExist)
	if e.tenant == nil {
		e.failure = &message.Failure{Cause: message.Unloadable, Hint: "the tenant could not be loaded", Err: err}
	}
	return e, err
}

// start gives an entry the tenant of an image.
func (d *directory) start(e *entry, data []byte) error {
	img, err := image.Open(data)
	if err != nil {
		return err
	}
	if string(img.Name()) != e.name {
		return errors.New("the image is another tenant's")
	}
	if img.ActionsLength() > 0 {
		d.board.Sandboxes.Wanted.Store(true)
	}
	// The image is sound, so whatever happens from here on is its release's doing.
	pulse := d.board.Vitals.Begin(board.Stay{
		Tenant: board.NewName(e.name), Release: board.KeyOf(string(img.Release())),
		Worker: d.index, PID: os.Getpid(), Loaded: board.Now(),
	})
	tenant, err := edge.Load(img, d.network)
	if err != nil {
		pulse.Fail()
		return err
	}
	name := e.name
	tenant.Pulse, tenant.Grew = pulse, func() { d.reweigh(name) }
	tenant.CountIn(d.book)
	tenant.Start(d.allowFaults)
	tenant.ArmRoutes(d.allowFaults)
	e.tenant, e.data = tenant, data
	d.self.Counters.Events[board.TenantLoads].Add(1)
	return nil
}

// complain tells the agent and the operator of a load that failed, if it did.
func (d *directory) complain(e *entry, err error) {
	if err == nil {
		return
	}
	packed := board.NewName(e.name)
	d.self.Counters.Events[board.FailedTenantLoads].Add(1)
	unloadable := wire.EdgeError{Time: time.Now(), Cause: message.Unloadable.String(), Culprit: message.Edge.String(), Detail: err.Error()}
	if e.tenant != nil {
		unloadable.Life = e.tenant.Life()
	}
	recent.Add(d.errors, &packed, &unloadable)
	d.board.Demand.Mend(e.name)
}
