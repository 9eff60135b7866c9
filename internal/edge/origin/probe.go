package origin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// maxProbeBody is how much of a probe's answer is read.
const maxProbeBody = 1 << 20

// ProbeField names the field that marks a probe. No client may send it to an origin.
const ProbeField = "X-Bulkhead-Probe"

type probeSpec struct {
	method, path    []byte
	interval        time.Duration
	samples, passes int
}

func newProbeSpec(config *fb.Probe) *probeSpec {
	if config == nil {
		return nil
	}
	return &probeSpec{
		method: config.Method(), path: config.Path(), interval: time.Duration(config.Interval()),
		samples: int(config.Samples()), passes: int(config.Passes()),
	}
}

// keys returns the key that a member starts with, and that of a probe with its tenant's edge
// id. Unless the policy minds ids, the first is the same for all tenants whose probes the
// origin could tell apart by nothing else.
func (p *probeSpec) keys(m *member, policy egress.Policy) (first, own uint64) {
	key := func(sum identity) uint64 { return max(binary.LittleEndian.Uint64(sum[:]), 1) }
	sum := digest(m.pool.id[:], m.hostHeader, p.method, p.path)
	if first, own = key(sum), key(sum); policy.EdgeID != "" {
		own = key(digest(sum[:], []byte(policy.EdgeID)))
	}
	if policy.OwnProbes {
		first = own
	}
	return first, own
}

// ErrForbidden is wrapped by the failure of a probe that may have had the wrong tenant's edge id.
var ErrForbidden = errors.New("the origin does not admit it")

// Probe is the health check of one origin.
type Probe struct {
	// URL is the origin's.
	URL string
	// Interval is the one that the group asks for.
	Interval time.Duration
	pool     *pool
	request  message.Request
}

// Probe returns the group's probe with this key, or nil.
func (g *Group) Probe(key uint64) *Probe {
	for _, m := range g.members {
		if g.probe == nil || m.probeKey != key && m.ownKey != key {
			continue
		}
		host := m.hostHeader
		if len(host) == 0 {
			_, host, _ = bytes.Cut(m.url, []byte("://"))
		}
		return &Probe{URL: string(m.url), Interval: g.probe.interval, pool: m.pool, request: message.Request{
			Method: bytes.Clone(g.probe.method), Target: bytes.Clone(g.probe.path), Host: bytes.Clone(host), EdgeID: g.edgeID,
			Header: message.Header{
				message.NewField([]byte("User-Agent"), []byte("Bulkhead Health Probe")),
				message.NewField([]byte(ProbeField), []byte("1")),
			},
		}}
	}
	return nil
}

// Run sends the probe on a new connection, and reads its answer to the last byte.
// Only a 200 within timeout passes.
func (p *Probe) Run(timeout time.Duration) error {
	start := time.Now()
	all, failure := p.pool.resolve(start, timeout, nil)
	if failure != nil {
		return failure
	}
	c, failure := p.pool.dial(all, timeout-time.Since(start), false)
	if failure != nil {
		return failure
	}
	defer c.close()
	link := c.link()
	defer link.Finish()
	link.WriteHead(&p.request)
	defer link.Cancel()
	timer := time.AfterFunc(timeout-time.Since(start), link.Cancel)
	defer timer.Stop()
	link.ReadWithin(timeout - time.Since(start))
	if err := link.EndBody(nil); err != nil {
		return err
	}
	return p.readAnswer(link)
}

func (p *Probe) readAnswer(link link) error {
	for interim := 0; ; interim++ {
		response, err := link.ReadResponse(&p.request)
		if err != nil {
			return err
		}
		if response.Status == 200 {
			break
		}
		if response.Status == 401 || response.Status == 403 {
			return fmt.Errorf("status %d: %w", response.Status, ErrForbidden)
		}
		if response.Status > 200 || interim == maxInterim {
			return fmt.Errorf("status %d", response.Status)
		}
	}
	for read := 0; read < maxProbeBody; {
		piece, err := link.Body().Next(true)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		read += len(piece)
	}
	return nil
}
