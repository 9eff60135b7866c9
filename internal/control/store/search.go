package store

import (
	"cmp"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Hit is a row of an index that a search reads: a document's name, twice, or a host and
// the tenant that lists it. Hits are in order of Key, and then of Name.
type Hit struct{ Key, Name string }

// AboveAll sorts after every name and every host.
const AboveAll = "~"

// Scan is one bounded step through the names or the hosts. It reads an index, and no row.
type Scan struct {
	// Hosts chooses tenants' hosts. Otherwise it is the names of Kind, deleted ones too.
	Hosts bool
	Kind  wire.Kind
	// It starts after After, or at its Key if it has no Name. It ends with the key Last or after about Rows keys.
	After Hit
	Last  string
	Rows  int
	// Part is what a key must hold, and Limit the most hits.
	Part  string
	Limit int
}

var likeEscaper = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// Scan returns a step's hits, and where the next step starts: at the zero Hit if there is none.
func (tx *Tx) Scan(s Scan) (hits []Hit, next Hit, err error) {
	key, name := "name", "name"
	from, order := ` FROM documents WHERE kind = $1 AND name > $2 AND name <= $3`, ` ORDER BY name`
	if s.After.Name == "" {
		from = strings.Replace(from, ">", ">=", 1)
	}
	args := []any{string(s.Kind), s.After.Key}
	if s.Hosts {
		key, name = "host", "tenant"
		from, order = ` FROM domains WHERE (host, tenant) > ($1, $2) AND host <= $3`, ` ORDER BY host, tenant`
		args = []any{s.After.Key, s.After.Name}
	}
	var end string
	if _, err := tx.row(`SELECT `+key+from+order+` LIMIT 1 OFFSET $4`, append(args, s.Last, s.Rows), &end); err != nil {
		return nil, next, err
	}
	var hit Hit
	err = tx.rows(`SELECT `+key+`, `+name+from+` AND `+key+` LIKE $4 ESCAPE '!'`+order+` LIMIT $5`,
		append(args, cmp.Or(end, s.Last), "%"+likeEscaper.Replace(s.Part)+"%", s.Limit), []any{&hit.Key, &hit.Name}, func() error {
			hits = append(hits, hit)
			return nil
		})
	if len(hits) == s.Limit {
		next = hit
	} else if end != "" {
		next = Hit{end, AboveAll}
	}
	return hits, next, err
}
