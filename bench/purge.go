//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type purgeOptions struct {
	Cached int `group:"fleet" default:"100000" help:"Objects cached on each node in purge."`
}

// fewCached is the objects of purge's first column.
const fewCached = 10

// purgeKinds all name purgeWitness, and all but the first name every other object too.
var purgeKinds = []struct {
	title   string
	request wire.PurgeRequest
}{
	{"path", wire.PurgeRequest{Paths: wire.Texts{purgeWitness}}},
	{"prefix", wire.PurgeRequest{Paths: wire.Texts{"/objects/*"}}},
	{"tag", wire.PurgeRequest{Tags: wire.Texts{"objects"}}},
	{"tenant", wire.PurgeRequest{}},
}

const purgeWitness = "/objects/witness"

// purgeLab is three nodes that cache an origin whose every answer differs from the last.
type purgeLab struct {
	control *server
	nodes   []*server
	tenant  tenant
	answers atomic.Int64
}

func (l *lab) purge(ctx context.Context) (err error) {
	p := &purgeLab{tenant: uncertified("purged")}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=86400")
		w.Header().Set("Cache-Tag", "objects")
		_, _ = fmt.Fprint(w, p.answers.Add(1)) // the client checks it
	}))
	defer origin.Close()
	if p.control, err = l.newRole("control", origin.Listener.Addr().String(), "control"); err != nil {
		return err
	}
	if err := l.boot(ctx, p.control); err != nil {
		return err
	}
	if p.nodes, err = l.join(ctx, p.control, []int{0, 1, 2}); err != nil {
		return err
	}
	document := p.tenant.at(p.control.Origin, 1).with("routes", []object{{"paths": []string{"/*"}, "cache": true}})
	if err := p.control.apply(ctx, document.String()); err != nil {
		return p.control.blame(err)
	}
	sizes := []int{fewCached, max(l.Cached, fewCached+1)}
	columns := []string{comma(sizes[0]) + " objects", comma(sizes[1]) + " objects"}
	results := newTable("A purge on 3 nodes, from the call until all three miss: median, worst", columns)
	defer results.print()
	for i, size := range sizes {
		if err := p.fill(ctx, size); err != nil {
			return err
		}
		// The tenant's purge comes last, since it alone takes the objects off the disk.
		for _, kind := range purgeKinds {
			times := make([]float64, l.Repeats)
			for repeat := range times {
				if times[repeat], err = p.measure(ctx, kind.request); err != nil {
					return p.control.blame(fmt.Errorf("by %s: %w", kind.title, err))
				}
			}
			results.record(row{"By " + kind.title, "250 ms"}, columns[i], spread(times))
		}
	}
	return nil
}

// fill has every node fetch some objects.
func (p *purgeLab) fill(ctx context.Context, objects int) error {
	const lanes = 4 // for each node
	return inParallel(ctx, lanes*len(p.nodes), lanes*len(p.nodes), func(lane int) error {
		node := p.nodes[lane/lanes]
		visitor := &http.Client{Transport: new(http.Transport), Timeout: requestTimeout}
		defer visitor.CloseIdleConnections()
		for i := lane % lanes; i < objects; i += lanes {
			request, err := http.NewRequestWithContext(ctx, "GET", "http://"+node.HTTP+"/objects/"+strconv.Itoa(i), nil)
			if err != nil {
				return err
			}
			request.Host = p.tenant.Host
			response, err := visitor.Do(request)
			if err != nil {
				return node.blame(err)
			}
			_, err = io.Copy(io.Discard, response.Body)
			if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
				return node.blame(errors.Join(err, fmt.Errorf("%s: got %s", request.URL, response.Status)))
			}
		}
		return nil
	})
}

// measure returns the seconds from a purge's call until each node has answered afresh. The
// first request after the call must be the one that misses.
func (p *purgeLab) measure(ctx context.Context, request wire.PurgeRequest) (float64, error) {
	onEach := func(check func(answer int64) error) error {
		return inParallel(ctx, len(p.nodes), len(p.nodes), func(i int) error {
			text, err := p.nodes[i].ask(ctx, p.tenant.Host, purgeWitness)
			answer, wrong := strconv.ParseInt(text, 10, 64)
			if err = errors.Join(err, wrong, check(answer)); err != nil {
				return fmt.Errorf("%s: %w", p.nodes[i].name, err)
			}
			return nil
		})
	}
	if err := onEach(func(int64) error { return nil }); err != nil {
		return 0, err
	}
	cached := p.answers.Load()
	if err := onEach(func(int64) error { return nil }); err != nil || p.answers.Load() != cached {
		return 0, errors.Join(err, errors.New("the object was not cached before the purge"))
	}
	start := time.Now()
	purged, err := call[wire.Purged](ctx, p.control, "POST", "/v1/tenants/"+p.tenant.Name+"/purge", request)
	if err != nil || len(purged.Confirmed) != len(p.nodes) {
		return 0, errors.Join(err, fmt.Errorf("the purge was not confirmed by all: %+v", purged))
	}
	err = onEach(func(answer int64) error {
		if answer <= cached {
			return errors.New("it served what had been purged")
		}
		return nil
	})
	return time.Since(start).Seconds(), err
}
