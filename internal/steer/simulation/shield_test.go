package simulation

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	heavy, light = 0, 1
	settleWithin = 20 * time.Second
)

// row has sites of those capacities from west to east, and two servers.
func row(seed uint64, capacities ...float64) Config {
	c := Config{Servers: 2, TTL: 5 * time.Second, Noisy: true, Seed: seed}
	for i, capacity := range capacities {
		c.Sites = append(c.Sites, &Site{Name: fmt.Sprint("s", i), Capacity: capacity, Location: wire.Location{Longitude: float64(10 * i)}})
	}
	return c
}

func crowd(n int, like Client, rate float64) []Client {
	like.Rate = rate / float64(n)
	return slices.Repeat([]Client{like}, n)
}

// surge has three primary sites at 40% and an empty fallback one. Then the first is offered
// that load, all but a fifth of its capacity by 400 clients of one tenant.
func surge(seed uint64, load float64, vary func(*Config)) *World {
	c := row(seed, 1000, 1000, 1000, 1000)
	c.Sites[3].Fallback = true
	c.Clients = slices.Concat(crowd(400, Client{Tenant: heavy}, 200), crowd(50, Client{Tenant: light}, 200),
		crowd(100, Client{Home: 1, Tenant: 2}, 400), crowd(100, Client{Home: 2, Tenant: 3}, 400))
	if vary != nil {
		vary(&c)
	}
	w := New(c)
	w.Run(5*time.Second, nil)
	setSurge(w, load)
	return w
}

func setSurge(w *World, load float64) {
	for i := range 400 {
		w.Clients[i].Rate = (load*1000 - 200) / 400
	}
}

func firstClients(n int, change func(int, *Client)) func(*Config) {
	return func(c *Config) {
		for i := range n {
			change(i, &c.Clients[i])
		}
	}
}

func byCPU(c *Config) {
	for _, s := range c.Sites {
		s.ByCPU = true
	}
}

func seeds(t *testing.T, name string, test func(*testing.T, uint64)) {
	t.Helper()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { test(t, seed) })
	}
}

// outcome is a stretch of a run. Swing is the range of the first site's shed share on the last server.
type outcome struct {
	failed, swing float64
	mean, peak    []float64
	lightMoved    bool
}

func watch(w *World, span time.Duration) outcome {
	o := outcome{mean: make([]float64, len(w.Sites)), peak: make([]float64, len(w.Sites))}
	least, most := 1.0, 0.0
	o.failed = w.Run(span, func() {
		for i, s := range w.Sites {
			o.mean[i], o.peak[i] = o.mean[i]+s.Load()*Tick.Seconds()/span.Seconds(), max(o.peak[i], s.Load())
		}
		shed := w.Plan(w.Servers - 1).Sites()[0].Shed
		least, most = min(least, shed), max(most, shed)
		o.lightMoved = o.lightMoved || slices.ContainsFunc(w.Clients, func(c Client) bool { return c.Tenant == light && c.At != c.Home })
	})
	o.swing = most - least
	return o
}

func TestTwiceCapacitySettles(t *testing.T) {
	for name, c := range map[string]struct {
		vary func(*Config)
		// lightMayMove is for where the heavy tenant cannot be moved promptly by name.
		lightMayMove bool
	}{
		"plain":         {},
		"five servers":  {vary: func(c *Config) { c.Servers = 5 }},
		"saturated CPU": {vary: byCPU},
		"silent hosts":  {vary: func(c *Config) { c.Sites[1].Silent, c.Sites[2].Silent = true, true }},
		"bare zone":     {firstClients(450, func(_ int, c *Client) { c.Name = Domain }), true},
		"unknown name":  {vary: firstClients(400, func(_ int, c *Client) { c.Name = "www." + Domain })},
		"half unnamed":  {firstClients(200, func(_ int, c *Client) { c.Name = Domain }), true},
		"many tenants":  {firstClients(400, func(i int, c *Client) { c.Tenant = 4 + i }), true},
	} {
		seeds(t, name, func(t *testing.T, seed uint64) {
			w := surge(seed, 2, c.vary)
			first, then := watch(w, settleWithin), watch(w, time.Minute)
			if then.failed > 0.005 || then.swing > 0.15 || then.mean[0] < 0.55 || (first.lightMoved || then.lightMoved) && !c.lightMayMove {
				t.Errorf("got %.2v and then %.2v", first, then)
			}
		})
	}
}

func TestSmallestFleetSettles(t *testing.T) {
	for _, name := range []string{"", Domain} {
		seeds(t, name, func(t *testing.T, seed uint64) {
			c := row(seed, 50, 100)
			c.Clients = crowd(50, Client{Name: name}, 100)
			w := New(c)
			w.Run(settleWithin, nil)
			if o := watch(w, time.Minute); o.failed > 0.01 || o.mean[0] < 0.5 {
				t.Errorf("got %.2v", o)
			}
		})
	}
}

func TestNothingMovesBelowTheThreshold(t *testing.T) {
	if o := watch(surge(0, 0.8, nil), 2*time.Minute); o.swing > 0 {
		t.Errorf("got %.2v", o)
	}
}

func TestNearestRoomComesFirstAndFallbackLast(t *testing.T) {
	w := surge(0, 1.25, nil)
	w.Run(settleWithin, nil)
	if o := watch(w, time.Minute); o.mean[1] < 0.65 || o.mean[1] > 0.8 || o.mean[2] > 0.65 || o.peak[3] > 0 {
		t.Errorf("got %.2v", o)
	}
}

func TestTrafficReturnsSlowly(t *testing.T) {
	w := surge(0, 2, nil)
	w.Run(30*time.Second, nil)
	setSurge(w, 0.6)
	if w.Run(5*time.Second, nil); w.Plan(0).Sites()[0].Shed < 0.2 {
		t.Errorf("it came back at once: %v", w.Plan(0).Sites())
	}
	if w.Run(time.Minute, nil); slices.ContainsFunc(w.Clients, func(c Client) bool { return c.At != c.Home }) {
		t.Errorf("it stayed away: %v", w.Plan(0).Sites())
	}
}

func TestUpsetsDuringAnOverload(t *testing.T) {
	for name, upset := range map[string]func(*World){
		"a server restarts": func(w *World) { w.Restart(0) },
		"both restart":      func(w *World) { w.Restart(0); w.Restart(1) },
		"readings stop":     func(w *World) { w.Sites[0].Silent = true },
		"a receiver dies":   func(w *World) { w.Kill(1) },
		"the site dies":     func(w *World) { w.Kill(0) },
	} {
		seeds(t, name, func(t *testing.T, seed uint64) {
			w := surge(seed, 1.5, nil)
			w.Run(30*time.Second, nil)
			upset(w)
			first, then := watch(w, settleWithin), watch(w, 30*time.Second)
			if slices.Max(first.peak[1:]) > 1.05 || then.failed > 0.002 {
				t.Errorf("got %.2v and then %.2v", first, then)
			}
		})
	}
}

func TestClientsThatKeepConnections(t *testing.T) {
	for _, hold := range []time.Duration{5 * time.Second, 15 * time.Second} {
		seeds(t, hold.String(), func(t *testing.T, seed uint64) {
			w := surge(seed, 2, firstClients(400, func(_ int, c *Client) { c.Hold = hold }))
			w.Run(settleWithin+hold, nil)
			if first, then := watch(w, 2*time.Minute), watch(w, time.Minute); first.failed > 0.01 || then.failed > 0.002 || then.swing > 0.2 {
				t.Errorf("got %.2v and then %.2v", first, then)
			}
		})
	}
}

func TestNoRoomIsSharedByCapacity(t *testing.T) {
	seeds(t, "", func(t *testing.T, seed uint64) {
		w := surge(seed, 4, firstClients(400, func(i int, c *Client) { c.Tenant = 4 + i%20 }))
		w.Run(30*time.Second, nil)
		if o := watch(w, time.Minute); o.swing > 0.15 || slices.ContainsFunc(o.mean, func(load float64) bool { return math.Abs(load-1.2) > 0.2 }) {
			t.Errorf("got %.2v", o)
		}
	})
}

func TestFloodIsNotSpreadBeyondRoom(t *testing.T) {
	for name, c := range map[string]struct {
		vary func(*Config)
		// While all nodes are saturated nothing shows how large the flood is.
		after time.Duration
	}{"declared": {nil, 0}, "saturated CPU": {byCPU, 40 * time.Second}} {
		seeds(t, name, func(t *testing.T, seed uint64) {
			w := surge(seed, 8, c.vary)
			w.Run(c.after, nil)
			if o := watch(w, time.Minute); slices.Max(o.mean[1:]) > 0.92 || slices.Max(o.peak[1:]) > 1.15 {
				t.Errorf("got %.2v", o)
			}
		})
	}
}

func TestFloodThatKillsItsSiteCostsOneMore(t *testing.T) {
	w := surge(0, 8, nil)
	w.Run(settleWithin, nil)
	w.Kill(0)
	w.Run(settleWithin, nil)
	if o := watch(w, 30*time.Second); slices.Max(o.mean[2:]) > 0.95 {
		t.Errorf("got %.2v", o)
	}
}

func TestLossOfTheLargestSiteDoesNotCascade(t *testing.T) {
	for _, plain := range []bool{false, true} {
		c := Globe(8, 500, 0.6, 1)
		c.Plain = plain
		w := New(c)
		w.Run(5*time.Second, nil)
		w.Kill(0)
		o := watch(w, 30*time.Second)
		if peak := slices.Max(o.peak[1:]); plain != (w.Fallen > 0) || !plain && peak > 0.9 {
			t.Errorf("plain %v: %d fell, and the peak was %.2f", plain, w.Fallen, peak)
		}
		if w.Revive(0); !plain {
			if w.Run(10*time.Second, nil); slices.ContainsFunc(w.Clients, func(c Client) bool { return c.At != c.Home }) {
				t.Errorf("clients did not come back: %v", w.Plan(0).Sites())
			}
		}
	}
}
