package rollout

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// A host that one batch moves between two tenants must not be left with neither. So the
// giver's change waits while the taker's is held, and fails with it. Only one batch puts
// two tenants into a wave, so nobody can hold or undo a stranger's change this way.

// holdGivers adds to a wave's holds the tenants that are giving hosts to the held ones.
func (p *Pass) holdGivers(wave uint64, held []hold, seen map[string]bool) ([]hold, error) {
	moves, err := p.tx.Moves(wave)
	for i := 0; i < len(held); i++ {
		for _, m := range moves[held[i].tenant] {
			if !seen[m.Giver] {
				seen[m.Giver] = true
				held = append(held, hold{m.Giver, fmt.Sprintf("%s is moving to tenant %s, and %s", m.Host, held[i].tenant, held[i].reason)})
			}
		}
	}
	return held, err
}

// failGivers fails the changes that were to give hosts to a flight that has failed.
func (p *Pass) failGivers(taker failure) error {
	name, wave := taker.tenant.Name, taker.tenant.Flight.Wave
	moves, err := p.tx.Moves(wave)
	if err != nil {
		return err
	}
	for _, m := range moves[name] {
		t, err := p.tx.Standing(m.Giver)
		if err == nil && t.Flight.Wave == wave && t.Served.Live && t.Flight.Version != t.Served.Version {
			err = p.failFlight(failure{
				tenant: t, release: t.Flight.Release, kind: wire.FailedGate, state: wire.RolledBack,
				reason: fmt.Sprintf("it gives %s to tenant %s, whose change failed; correct that, and apply both again", m.Host, name),
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
