package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Standby is the state of the standby fleet as a whole.
type Standby struct {
	// Followed is the position up to which what the stages serve has been turned into tenures.
	Followed uint64 `json:"-"`
	// Revision moves whenever an Aged changes its Hosts or its Wanted, and with each Dissent.
	Revision uint64 `json:"revision"`
	// Delays are in rising order.
	Delays []Delay `json:"delays,omitempty"`
	// Data has the tenures of platform data.
	Data map[wire.DataKind][]Tenure `json:"data,omitempty"`
}

// Delay is the standby nodes that share one, and so share a change log.
type Delay struct {
	Length time.Duration `json:"length"`
	// Created is when the log began, and Since its position then.
	Created time.Time `json:"created"`
	Since   uint64    `json:"since"`
	// Filling says that the log lacks tenants which had aged by then.
	Filling bool `json:"filling,omitempty"`
	// Gained is the last position at which a tenant gained a host.
	Gained uint64 `json:"gained,omitempty"`
	// Data is the platform data that has aged.
	Data map[wire.DataKind]wire.DataRef `json:"data,omitempty"`
}

// Delay returns the one of a length, or nil.
func (s *Standby) Delay(length time.Duration) *Delay {
	if s == nil {
		return nil
	}
	if i := slices.IndexFunc(s.Delays, func(d Delay) bool { return d.Length == length }); i >= 0 {
		return &s.Delays[i]
	}
	return nil
}

// Standby returns nil until BeginStandby has been called.
func (tx *Tx) Standby() (*Standby, error) {
	var body string
	s := new(Standby)
	if found, err := tx.row(`SELECT followed, body FROM standby`, nil, &s.Followed, &body); !found {
		return nil, err
	}
	return s, json.Unmarshal([]byte(body), s)
}

// BeginStandby makes the state, unless there is one.
func (tx *Tx) BeginStandby() error {
	return tx.exec(`INSERT INTO standby SELECT CAST($1 AS BIGINT), '{}' WHERE NOT EXISTS (SELECT 1 FROM standby)`, tx.counters.LastSeq)
}

// SaveStandby replaces the state.
func (tx *Tx) SaveStandby(s *Standby) error {
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE standby SET followed = $1, body = $2`, s.Followed, string(body))
}

// markCritical records what a version says of critical, if anything.
func (tx *Tx) markCritical(id uint64, critical *bool) error {
	switch {
	case critical == nil:
		return nil
	case !*critical:
		return tx.exec(`UPDATE versions SET critical = -1 WHERE id = $1`, id)
	}
	if err := tx.BeginStandby(); err != nil {
		return err
	}
	return tx.exec(`UPDATE versions SET critical = 1 WHERE id = $1`, id)
}

// standbyData lists the versions of platform data that standby nodes serve, or may yet.
func (tx *Tx) standbyData() (refs []wire.DataRef, err error) {
	s, err := tx.Standby()
	if s == nil {
		return nil, err
	}
	for _, tenures := range s.Data {
		for _, t := range tenures {
			refs = append(refs, t.Data)
		}
	}
	return refs, err
}
