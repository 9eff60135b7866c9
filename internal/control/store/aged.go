package store

import (
	"encoding/json"
	"slices"
	"time"
)

// Aged is what the standby nodes of one delay are to serve of a tenant.
type Aged struct {
	Delay time.Duration `json:"-"`
	Name  string        `json:"-"`
	// Seq is its place in their log, or 0 while nothing has aged.
	Seq uint64 `json:"-"`
	// Due is when to look at it again, in Unix milliseconds, or 0.
	Due int64 `json:"-"`

	// Tenure is the ID of the one that has aged, which came into the log at Chosen.
	Tenure uint64 `json:"tenure"`
	Chosen uint64 `json:"chosen"`
	// Release is that tenure's, or zero for a removal. Present is the tenant's latest.
	Release Release `json:"release"`
	Present Release `json:"present"`
	// Unsure says that a restore has left it out of the log, until a later tenure has aged.
	Unsure bool `json:"unsure,omitempty"`
	// Barred is why the present restrictions rule the release out.
	Barred string `json:"barred,omitempty"`
	// Digest is that of its entry.
	Digest string `json:"digest"`

	// Listed are the release's hosts. Hosts has those that are served, each with the position since which it is.
	Listed []string          `json:"listed,omitempty"`
	Hosts  map[string]uint64 `json:"hosts,omitempty"`
	// Wanted are the hosts that the stages serve, while the tenant is critical.
	Wanted []string `json:"wanted,omitempty"`
}

// Live reports whether the tenant is to be served.
func (a *Aged) Live() bool { return a.Release.Version != 0 && a.Barred == "" }

func (tx *Tx) eachAged(visit func(Aged), where string, args ...any) error {
	var (
		key   Aged
		delay int64
		body  string
	)
	return tx.rows(`SELECT delay, name, seq, due, body FROM aged WHERE `+where, args, []any{&delay, &key.Name, &key.Seq, &key.Due, &body}, func() error {
		a := key
		a.Delay = time.Duration(delay) * time.Millisecond
		err := json.Unmarshal([]byte(body), &a)
		visit(a)
		return err
	})
}

func (tx *Tx) aged(where string, args ...any) (list []Aged, err error) {
	err = tx.eachAged(func(a Aged) { list = append(list, a) }, where, args...)
	return list, err
}

// Aged returns a tenant's, which may be new.
func (tx *Tx) Aged(delay time.Duration, name string) (Aged, error) {
	a, err := first(tx.aged(`delay = $1 AND name = $2`, delay.Milliseconds(), name))
	a.Delay, a.Name = delay, name
	return a, err
}

// AgedAfter returns a delay's log after a position.
func (tx *Tx) AgedAfter(delay time.Duration, after uint64, limit int) ([]Aged, error) {
	return tx.aged(`delay = $1 AND seq > $2 ORDER BY seq LIMIT $3`, delay.Milliseconds(), after, limit)
}

// AgedWithHost lists those whose releases list exactly this host.
func (tx *Tx) AgedWithHost(delay time.Duration, host string) ([]Aged, error) {
	return tx.aged(`delay = $1 AND name IN (SELECT name FROM aged_hosts WHERE host = $2 AND delay = $1)`, delay.Milliseconds(), host)
}

// AgedHosts returns the hosts that any standby node is to serve for a tenant.
func (tx *Tx) AgedHosts(name string) (map[string]bool, error) {
	state, err := tx.Standby()
	if state == nil {
		return nil, err
	}
	hosts := map[string]bool{}
	for i := 0; i < len(state.Delays) && err == nil; i++ {
		var row Aged
		row, err = tx.Aged(state.Delays[i].Length, name)
		for host := range row.Hosts {
			hosts[host] = true
		}
	}
	return hosts, err
}

// EachAged visits all of a delay's, in order of name. visit must not use the store.
func (tx *Tx) EachAged(delay time.Duration, visit func(Aged)) error {
	return tx.eachAged(visit, `delay = $1 ORDER BY name`, delay.Milliseconds())
}

// AgedSoonest lists those that are due first, of all delays.
func (tx *Tx) AgedSoonest(limit int) ([]Aged, error) {
	return tx.aged(`due > 0 ORDER BY due LIMIT $1`, limit)
}

// SaveAged adds or replaces one, whose Listed was as given.
func (tx *Tx) SaveAged(a *Aged, wasListed []string) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	delay := a.Delay.Milliseconds()
	for _, change := range []struct {
		query       string
		hosts, skip []string
	}{
		{`DELETE FROM aged_hosts WHERE host = $1 AND delay = $2 AND name = $3`, wasListed, a.Listed},
		{`INSERT INTO aged_hosts VALUES ($1, $2, $3)`, a.Listed, wasListed},
	} {
		for _, host := range change.hosts {
			if _, both := slices.BinarySearch(change.skip, host); both {
				continue
			}
			if err := tx.exec(change.query, host, delay, a.Name); err != nil {
				return err
			}
		}
	}
	return tx.exec(`INSERT INTO aged VALUES ($1, $2, $3, $4, $5) ON CONFLICT (delay, name) DO UPDATE SET seq = $3, due = $4, body = $5`,
		delay, a.Name, a.Seq, a.Due, string(body))
}

// AddAged makes every tenant that has tenures due for a new delay.
func (tx *Tx) AddAged(delay time.Duration) error {
	return tx.exec(`INSERT INTO aged SELECT CAST($1 AS BIGINT), name, 0, 1, '{}' FROM tenures GROUP BY name`, delay.Milliseconds())
}

// RemoveAged removes a delay's log.
func (tx *Tx) RemoveAged(delay time.Duration) error {
	return tx.execEach([]string{`DELETE FROM aged WHERE delay = $1`, `DELETE FROM aged_hosts WHERE delay = $1`}, delay.Milliseconds())
}

// holderChanged makes due the Aged that list a host. It is free in a store with no standby fleet.
func (tx *Tx) holderChanged(host string) error {
	if tx.anyAged == nil {
		found, err := tx.row(`SELECT 1 FROM aged_hosts WHERE host > '' LIMIT 1`, nil, new(int))
		if err != nil {
			return err
		}
		tx.anyAged = &found
	}
	if !*tx.anyAged {
		return nil
	}
	return tx.exec(`UPDATE aged SET due = 1 WHERE (delay, name) IN (SELECT delay, name FROM aged_hosts WHERE host = $1)`, host)
}
