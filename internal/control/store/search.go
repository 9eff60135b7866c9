package store

import (
	"cmp"
	"fmt"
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
	key, name, from, order := "name", "name", ` FROM documents WHERE kind = 'tenant' AND `, ` ORDER BY name`
	if s.Kind == wire.KindTemplate {
		from = ` FROM documents WHERE kind = 'template' AND `
	} else if s.Hosts {
		key, name, from, order = "host", "tenant", ` FROM domains WHERE `, ` ORDER BY host, tenant`
	}
	// SQLite pays for each test on each row. A second bound here, or a pair of columns as a bound below, doubles the time.
	var end string
	if _, err := tx.row(`SELECT `+key+from+key+` > $1`+order+` LIMIT 1 OFFSET $2`, []any{s.After.Key, s.Rows}, &end); err != nil {
		return nil, next, err
	}
	if end >= s.Last {
		end = ""
	}
	var hit Hit
	where := fmt.Sprintf(`%[1]s >= $1 AND %[1]s <= $3 AND %[1]s LIKE $4 ESCAPE '!' AND NOT (%[1]s = $1 AND %[2]s <= $2)`, key, name)
	err = tx.rows(`SELECT `+key+`, `+name+from+where+order+` LIMIT $5`,
		[]any{s.After.Key, s.After.Name, cmp.Or(end, s.Last), "%" + likeEscaper.Replace(s.Part) + "%", s.Limit}, []any{&hit.Key, &hit.Name}, func() error {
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
