package origin

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tally"
)

const (
	// latencyNoise is the least band: smaller differences are not the origins'.
	latencyNoise = 5 * time.Millisecond
	// An origin is ejected when it cannot be reached, or after ejectAfter failures
	// in a row. Each ejection in a row lasts twice as long as the last.
	ejectAfter    = 3
	firstEjection = 2 * time.Second
	lastEjection  = 32 * time.Second
	// renewEvery is how often a group in use renews the leases on its probes.
	renewEvery = time.Second
)

// Group is one tenant's origin group in one process.
type Group struct {
	// Sheet, if the owner sets it before the group is used, is told when origins fail and answer.
	Sheet *tally.Sheet

	network *Network
	tenant  board.Name
	edgeID  string
	name    []byte
	title   []byte // the name that the tenant gave it
	members []*member
	probe   *probeSpec
	cookie  string // the affinity cookie's name, or empty

	band                                 time.Duration
	timeout, connectTimeout, idleTimeout time.Duration
	retries                              int

	mu      sync.Mutex
	renewed board.Time
}

// member is one origin of a group.
type member struct {
	pool       *pool
	url        []byte
	hostHeader []byte
	priority   int
	// rank orders by priority, and then puts the node's own zone first.
	rank   int
	weight int
	token  string // the affinity cookie's value
	// probeKey may be other tenants' too, and ownKey is not.
	probeKey, ownKey uint64
	// vouched is the board.Time until which an answer is no news. It is zero after a failure.
	vouched atomic.Int64

	// The rest is guarded by the group's lock.
	credit       int // of smooth weighted round robin
	probe        board.Probe
	alone        bool // has left probeKey for ownKey
	failures     int
	ejection     time.Duration
	ejectedUntil board.Time
	// eligible and latency are scratch space for pick.
	eligible bool
	latency  time.Duration
}

// NewGroup builds a group from its part of an image, to which it keeps references.
func (n *Network) NewGroup(tenant string, policy egress.Policy, config *fb.Group) (*Group, error) {
	g := &Group{
		network:        n,
		tenant:         board.NewName(tenant),
		edgeID:         policy.EdgeID,
		title:          config.Name(),
		probe:          newProbeSpec(config.Probe(nil)),
		band:           max(time.Duration(config.LatencyBand()), latencyNoise),
		timeout:        time.Duration(config.Timeout()),
		connectTimeout: time.Duration(config.ConnectTimeout()),
		idleTimeout:    time.Duration(config.IdleTimeout()),
		retries:        int(config.Retries()),
	}
	for i := range config.OriginsLength() {
		var origin fb.Origin
		config.Origins(&origin, i)
		pool, err := n.pool(tenant, &origin, policy)
		if err != nil {
			return nil, err
		}
		m := &member{
			pool: pool, url: origin.Url(), hostHeader: origin.HostHeader(),
			priority: int(origin.Priority()), weight: int(origin.Weight()),
		}
		if m.rank = 2*m.priority + 1; n.Zone != "" && strings.EqualFold(string(origin.Zone()), n.Zone) {
			m.rank--
		}
		if g.probe != nil {
			m.probeKey, m.ownKey = g.probe.keys(m, policy)
		}
		g.members = append(g.members, m)
	}
	if len(g.members) > 0 {
		scheme, _, _ := bytes.Cut(g.members[0].url, []byte(":"))
		g.name = slices.Concat(config.Name(), []byte(" "), scheme)
	}
	if config.Affinity() {
		g.nameCookies(tenant, config.Name())
	}
	return g, nil
}

// Name tells the group from its tenant's others, also from a copy with another scheme.
func (g *Group) Name() []byte { return g.name }

// pick chooses the origin for one attempt, or nil where all have been tried. It
// keeps the healthy, then the lowest priority, then any in the node's zone, then those
// within the latency band of the fastest, and takes turns among them by weight. If none is
// healthy it takes turns among all. A healthy sticky origin comes before all that.
func (g *Group) pick(at time.Time, sticky *member, tried []*member) *member {
	now := board.At(at)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.renewProbes(now)
	if len(g.members) == 1 && len(tried) == 0 {
		return g.members[0]
	}
	rank, fastest := math.MaxInt, time.Duration(math.MaxInt64)
	for _, m := range g.members {
		health := m.probe.Health(now)
		if health.Forbidden && m.probe.Key != m.ownKey { // perhaps for another tenant's id
			m.alone = true
			g.wantProbe(m, now)
			health = m.probe.Health(now)
		}
		m.latency = health.Latency
		m.eligible = now >= m.ejectedUntil && g.probe.healthy(health) && !slices.Contains(tried, m)
		if m.eligible && m == sticky {
			return m
		}
		if m.eligible && m.rank < rank {
			rank, fastest = m.rank, math.MaxInt64
		}
		if m.eligible && m.rank == rank && m.latency > 0 {
			fastest = min(fastest, m.latency)
		}
	}
	for _, m := range g.members {
		if rank == math.MaxInt {
			m.eligible = !slices.Contains(tried, m)
		} else {
			m.eligible = m.eligible && m.rank == rank && m.latency-fastest <= g.band
		}
	}
	return g.nextByWeight()
}

// nextByWeight spreads each eligible member's turns evenly among the others'.
func (g *Group) nextByWeight() (best *member) {
	total := 0
	for _, m := range g.members {
		if m.eligible {
			total += m.weight
			if m.credit += m.weight; best == nil || m.credit > best.credit {
				best = m
			}
		}
	}
	if best != nil {
		best.credit -= total
	}
	return best
}

func (g *Group) renewProbes(now board.Time) {
	if g.probe == nil || g.renewed != 0 && now.Sub(g.renewed) < renewEvery {
		return
	}
	g.renewed = now
	for _, m := range g.members {
		g.wantProbe(m, now)
	}
}

func (g *Group) wantProbe(m *member, now board.Time) {
	key := m.probeKey
	if m.alone {
		key = m.ownKey
	}
	m.probe = g.network.Probes.Want(key, &g.tenant, g.probe.interval, now)
}

// healthy reports whether enough of the last samples passed. Those not yet taken
// count as passed, so an origin serves from the start.
func (p *probeSpec) healthy(health board.Health) bool {
	return p == nil || bits.OnesCount64(uint64(health.Failures)&(1<<p.samples-1)) <= p.samples-p.passes
}

// observe learns from one attempt, which ended in a failure or else in a status.
func (g *Group) observe(m *member, failure *message.Failure, status int) {
	if failure != nil && !blamesOrigin(failure) {
		return
	}
	if failure == nil && (status < 502 || status > 504) {
		if until := m.vouched.Load(); until == 0 || board.Now() >= board.Time(until) {
			g.forgive(m)
		}
		return
	}
	var cause error
	if failure != nil {
		cause = failure
	}
	// Under the lock, the sheet hears of failures and answers in the order in which they counted.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.Sheet.OriginFailed(g.title, m.url, cause, status, g.fail(m, failure))
}

func (g *Group) forgive(m *member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	m.vouched.Store(int64(board.Now() + board.Time(vouchFor)))
	m.failures, m.ejection = 0, 0
	g.Sheet.OriginAnswered(g.title, m.url)
}

// fail counts a failure, and returns the length of the ejection that it brings, if any. It needs the lock.
func (g *Group) fail(m *member, failure *message.Failure) time.Duration {
	m.vouched.Store(0)
	m.failures++
	now := board.Now()
	if len(g.members) == 1 || now < m.ejectedUntil || m.failures < ejectAfter && (failure == nil || failure.Retry != message.Always) {
		return 0
	}
	m.ejection = min(max(2*m.ejection, firstEjection), lastEjection)
	m.ejectedUntil = now + board.Time(m.ejection)
	g.network.Counters.Events[board.OriginEjections].Add(1)
	return m.ejection
}

func blamesOrigin(failure *message.Failure) bool {
	culprit := failure.Cause.Culprit()
	return culprit == message.Origin || culprit == message.TenantConfig
}
