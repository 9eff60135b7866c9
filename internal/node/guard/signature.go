package guard

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A tenant has up to maxBlocks, drawn from its last maxScenes crashes.
	maxBlocks = 8
	maxScenes = 8
	// A crash with more than maxCandidates different requests in doubt says nothing.
	maxCandidates = 16
)

// block is a wire.Block in force.
type block struct {
	wire.Block
	Until board.Time
	// Guess is lifted by a crash that it did not prevent.
	Guess bool `json:",omitempty"`
}

// request is what a breadcrumb says of one.
type request struct {
	client       netip.Addr
	method, path string
}

// scene is a tenant's requests at one crash.
type scene struct {
	// suspect are those that may have caused it. With sure, there is one, and it was running.
	suspect []request
	sure    bool
	// harmless are those that were answered well before.
	harmless []request
}

// note keeps what a tenant was serving in a sighting, if a process ended in it.
func (in *inmate) note(s *sighting) {
	var sc scene
	var justEnded []request
	within := s.lastMoments()
	for _, w := range s.work {
		r := request{w.Client, w.Method, w.Path}
		switch {
		case w.Tenant != in.Name || !w.Client.IsValid():
		case w.End == 0:
			sc.suspect = appendNew(sc.suspect, r)
		case s.stopped.Sub(w.End) < within:
			justEnded = appendNew(justEnded, r)
		default:
			sc.harmless = appendNew(sc.harmless, r)
		}
	}
	if w := lastRunning(s.work); w != nil && w.Tenant == in.Name && w.Client.IsValid() {
		sc.suspect, sc.sure = []request{{w.Client, w.Method, w.Path}}, true
		sc.harmless = append(sc.harmless, justEnded...)
	} else {
		for _, r := range justEnded {
			sc.suspect = appendNew(sc.suspect, r)
		}
	}
	if len(sc.suspect) > 0 && len(sc.suspect) <= maxCandidates {
		in.crashes = append(in.crashes[max(len(in.crashes)-maxScenes+1, 0):], sc)
	}
}

// lastMoments is how long before the crash its cause may have ended. A process that is short of
// CPU, as a cell is on a busy machine, takes long to die, and was as slow with its last requests.
func (s *sighting) lastMoments() time.Duration {
	still := lately
	for _, w := range s.work {
		still = min(still, s.stopped.Sub(max(w.Start, w.End)))
	}
	return max(justNow/2, 2*still)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// signature returns the narrowest block that the latest crash shares with enough
// others. Of several that fit as well, it guesses one.
func signature(scenes []scene) (found block, ok bool) {
	if len(scenes) == 0 {
		return block{}, false
	}
	latest := scenes[len(scenes)-1]
	for width, needed := range [...]int{2, 2, 2, 3, 3} {
		if !latest.sure {
			needed++
		}
		best := 0
		for _, r := range latest.suspect {
			b, valid := generalise(r, width)
			shared, harmless := tally(scenes, &b)
			switch {
			case !valid || harmless > 0 && width > 0:
				continue
			case !latest.sure: // on a busy machine, even the cause can end well before the crash
				shared -= 2 * harmless
			}
			switch {
			case shared > best:
				best, found = shared, block{Block: b}
			case shared == best && b != found.Block:
				if found.Guess = true; found.Path == "/" { // most visitors want that one
					found.Block = b
				}
			}
		}
		if best >= needed {
			return found, true
		}
	}
	return block{}, false
}

// tally counts the scenes in which a block fits a suspect request, and a harmless one.
func tally(scenes []scene, b *wire.Block) (shared, harmless int) {
	fits := func(r request) bool { return b.Fits(r.client, r.method, r.path) }
	for _, sc := range scenes {
		if slices.ContainsFunc(sc.suspect, fits) {
			shared++
		}
		if slices.ContainsFunc(sc.harmless, fits) {
			harmless++
		}
	}
	return shared, harmless
}

// generalise returns a block that fits r. By width, it is for: that request from that
// client; that path; that folder from that client; that folder; that client.
func generalise(r request, width int) (wire.Block, bool) {
	client := netip.PrefixFrom(r.client, r.client.BitLen())
	if r.client.Is6() { // whoever has one address has its neighbours
		client, _ = r.client.Prefix(64)
	}
	cut := len(r.path) >= board.MaxCrumbPath
	folder := ""
	if rest, ok := strings.CutPrefix(r.path, "/"); ok && strings.Contains(rest, "/") {
		folder = r.path[:strings.LastIndexByte(r.path, '/')+1]
	}
	switch width {
	case 0:
		return wire.Block{Client: client, Method: r.method, Path: r.path, Below: cut}, r.path != ""
	case 1:
		return wire.Block{Path: r.path, Below: cut}, r.path != "" && r.path != "/"
	case 2:
		return wire.Block{Client: client, Path: folder, Below: true}, folder != ""
	case 3:
		return wire.Block{Path: folder, Below: true}, folder != ""
	default:
		return wire.Block{Client: client}, true
	}
}

// block blocks what a convicted tenant's crashes have in common, if that is new.
func (g *Guard) block(in *inmate) {
	c := in.Conviction
	for i, old := range c.Blocks {
		latest := in.crashes[max(len(in.crashes)-1, 0):]
		if shared, _ := tally(latest, &old.Block); old.Guess && shared < len(latest) {
			c.Blocks[i].Until = g.now
		}
	}
	b, ok := signature(in.crashes)
	if !ok || slices.ContainsFunc(c.Blocks, func(old block) bool { return old.Block == b.Block }) {
		return
	}
	term := doubled(g.Term, c.Blocked, longestTerm)
	b.Until = g.after(term)
	c.Blocks = append(c.Blocks[max(len(c.Blocks)-maxBlocks+1, 0):], b)
	c.Blocked++
	g.showBlocks(c, "blocked "+b.String()+" for "+term.String()+", since the crashes share that")
}

func (g *Guard) expireBlocks(c *conviction) {
	for i := len(c.Blocks) - 1; i >= 0; i-- {
		if b := c.Blocks[i]; g.now >= b.Until {
			c.Blocks = slices.Delete(c.Blocks, i, i+1)
			g.showBlocks(c, "no longer blocks "+b.String())
		}
	}
}

func (g *Guard) showBlocks(c *conviction, detail string) {
	g.moved = true
	if incident := g.incident(c.Incident); incident != nil {
		incident.Blocks = nil
		for _, b := range c.Blocks {
			incident.Blocks = append(incident.Blocks, b.String())
		}
		g.record(incident, g.remark(detail))
	}
}

func (c *conviction) inForce() (blocks []wire.Block) {
	for _, b := range c.Blocks {
		blocks = append(blocks, b.Block)
	}
	return blocks
}

// blocks returns this node's, and then those of the others.
func (in *inmate) blocks() (blocks []wire.Block) {
	if in.Conviction != nil {
		blocks = in.Conviction.inForce()
	}
	for _, node := range slices.Sorted(maps.Keys(in.Heard)) {
		for _, b := range in.Heard[node].Blocks {
			blocks = appendNew(blocks, b)
		}
	}
	return blocks[:min(len(blocks), 2*maxBlocks)]
}
