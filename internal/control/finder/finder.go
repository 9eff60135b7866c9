// Package finder finds documents by any part of their name or of a domain.
//
// It keeps no index of its own, so it costs changes and idle processes nothing. Prefixes
// are looked up; for other parts it reads the indexes of names and hosts, for as long as
// a page may take. Each document comes once: first those whose name begins with the text,
// then those with a domain that does, one whose wildcard covers it, and the rest.
package finder

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// stepRows is how many keys are read between two looks at the clock.
const stepRows = 8192

// ErrPlace is the error for an After that no page has given.
var ErrPlace = errors.New("this is no place in this search; give the previous page's next, with the same q")

// Query asks for one page.
type Query struct {
	Kind        wire.Kind
	Text, After string
	Limit       int
	// Until is when the page ends, full or not. It always makes some way.
	Until time.Time
}

func (p place) String() string { return fmt.Sprintf("%d/%s/%s", p.pass, p.Key, p.Name) }

func parsePlace(text string, passes int) (place, error) {
	if text == "" {
		return place{}, nil
	}
	parts := strings.SplitN(text, "/", 3)
	number, err := strconv.Atoi(parts[0])
	if err != nil || len(parts) < 3 || number < 0 || number >= passes {
		return place{}, ErrPlace
	}
	return place{number, store.Hit{Key: parts[1], Name: parts[2]}}, nil
}

// run is the making of one page.
type run struct {
	Query
	tx     *store.Tx
	passes []pass
	page   wire.TenantPage
	// places spares a tenant with many domains from being read for each.
	places map[string]place
}

// Page returns the next of the documents that match.
func Page(tx *store.Tx, q Query) (wire.TenantPage, error) {
	r := run{Query: q, tx: tx, passes: passesFor(q.Kind, q.Text), places: map[string]place{}}
	r.page.Items = []wire.TenantSummary{}
	at, err := parsePlace(q.After, len(r.passes))
	for err == nil && at.pass < len(r.passes) {
		if at, err = r.step(at); at.pass < len(r.passes) && (len(r.page.Items) == q.Limit || time.Now().After(q.Until)) {
			r.page.Next = at.String()
			break
		}
	}
	return r.page, err
}

// step reads on from a place, and returns the place that it has come to.
func (r *run) step(at place) (place, error) {
	p := r.passes[at.pass]
	if at.Key == "" {
		at.Key = p.first
	}
	hits, next, err := r.tx.Scan(store.Scan{
		Hosts: p.hosts, Kind: r.Kind, After: at.Hit, Last: p.last, Rows: stepRows, Part: p.part, Limit: wire.DefaultPageItems,
	})
	for i := 0; i < len(hits) && err == nil; i++ {
		here := place{at.pass, hits[i]}
		if !p.takes(here.Key) {
			continue
		}
		if err = r.take(here); len(r.page.Items) == r.Limit {
			return here, err
		}
	}
	if next == (store.Hit{}) {
		return place{pass: at.pass + 1}, err
	}
	return place{at.pass, next}, err
}

// take adds the document of a row to the page, unless another row comes before that one.
func (r *run) take(here place) error {
	if first, known := r.places[here.Name]; known && first != here {
		return nil
	}
	found, err := r.tx.Summary(wire.Ref{Kind: r.Kind, Name: here.Name})
	for _, item := range found {
		first, _ := placeOf(r.passes, &item)
		if r.places[here.Name] = first; first == here {
			r.page.Items = append(r.page.Items, item)
		}
	}
	return err
}
