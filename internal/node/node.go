// Package node is what the processes of one edge server have in common: their
// settings, their roles, and what each inherits from the supervisor.
package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/trace"
	"github.com/bulkhead/bulkhead/internal/node/roster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Role is the job of a process.
type Role string

// The roles. A spare is started as a worker that has no index yet.
const (
	Supervisor Role = "supervisor"
	Control    Role = "control"
	Agent      Role = "agent"
	Ingress    Role = "ingress"
	Worker     Role = "worker"
	Spare      Role = "spare"
	Taster     Role = "taster"
	// Cell is a worker whose seat is past the shared ones.
	Cell Role = "cell"
	// Link talks to the site's other nodes. Only a node with a peer address has one.
	Link Role = "link"
	// Hub is the node's end of all tunnels. Only a node that a token opens a tunnel to has one.
	Hub Role = "hub"
	// Sandbox runs one tenant's JavaScript. It is the child of the process that uses it.
	Sandbox Role = "sandbox"
)

// Roll returns the role's number on the roster. The next release's supervisor
// reads it, so the numbers never change.
func (r Role) Roll() int {
	return map[Role]int{Control: 1, Agent: 2, Ingress: 3, Worker: 4, Spare: 4, Cell: 4, Link: 5, Hub: 6}[r]
}

// sign puts this process on the roster. The link and the hub are on the workers' roll too,
// so that a supervisor which does not know of them drains them with the workers.
func (r Role) sign(data string) error {
	err := roster.Sign(data, r.Roll())
	if err == nil && (r == Link || r == Hub) {
		return Worker.sign(data)
	}
	return err
}

// Service is a process that is not a worker.
type Service struct {
	Role  Role
	Index int
}

// Services lists them in the order of board.Services.
var Services = []Service{{Supervisor, 0}, {Control, 0}, {Agent, 0}, {Ingress, 0}, {Ingress, 1}, {Spare, 0}, {Taster, 0}, {Link, 0}, {Hub, 0}}

// On returns the service's place on the board.
func (s Service) On(b *board.Board) *board.Process {
	for i := range Services {
		if Services[i] == s {
			return &b.Services[i]
		}
	}
	return nil
}

// Listener is an address that the supervisor listens on.
type Listener struct {
	// Flag is the address as it was given, and empty where there is no listener.
	Flag string
	// Bound is what the kernel made of it.
	Bound netip.AddrPort
}

// Cache is where a node's cache is, and its sizes in bytes. Each zero stands for the default.
type Cache struct {
	Dir string
	// Size is the node's disk space, Share a tenant's part of that, and Memory each worker's.
	Size, Share, Memory int64
}

// Config is a node's settings. The supervisor completes it and gives it to each child.
type Config struct {
	Name                       string
	Data                       string
	HTTP, HTTPS, Admin, Health Listener
	Workers, ShardSize         int
	AccessLog                  string // empty for none
	TrustedProxies             []netip.Prefix
	ProxyProtocol              bool
	Resolver                   netip.AddrPort // zero for the system's
	DrainDelay, DrainTimeout   time.Duration
	// EgressIPs are the addresses that connections to origins come from.
	EgressIPs []netip.Prefix
	// Peer is where the site's other nodes reach the link.
	Peer Listener

	// Cells bounds the cells, CellMemory each one's memory in bytes, and QuarantineFor
	// is how long a first offender must behave to be released.
	Cells         int
	CellMemory    int64
	QuarantineFor time.Duration

	Cache Cache

	// Sandboxes bounds the sandboxes that tenants have in each worker. Zero is the default.
	Sandboxes int

	// GeoIP is the path of a MaxMind database, or empty.
	GeoIP string

	// Tracing is nil where spans are not exported. Only workers are given it.
	Tracing *trace.Settings

	// Info is what the flags say of the node's place in the fleet.
	Info        wire.NodeInfo
	AllowFaults bool

	// Control lists the addresses of a control plane elsewhere, and ControlCA is
	// the file of certificates to trust there. With no address, the node runs its own.
	Control   []string
	ControlCA string
	// Settings are the flags that only the process behind the admin address reads.
	Settings json.RawMessage

	// Paths are for the control process.
	Paths []string

	// Seed is the node's secret, from which shards are drawn.
	Seed []byte
	// FeedToken admits the agent to control's feed. Under `run`, the supervisor makes one.
	FeedToken     string
	SupervisorPID int
	// HasHub is always set. It tells these settings from those of a release without that role.
	HasHub bool
}

// AdminRole is the role that answers the admin address.
func (c *Config) AdminRole() Role {
	if len(c.Control) > 0 {
		return Agent
	}
	return Control
}

// Runs reports whether the node has processes of a role.
func (c *Config) Runs(role Role) bool {
	return (role != Control || c.AdminRole() == Control) && (role != Link || c.Peer.Flag != "")
}

// The descriptors that a child inherits. From RoleFD on they depend on its role.
const (
	BoardFD = 3 + iota
	ConfigFD
	RoleFD
)

// AdminFD is the listener of the control process or, on a node with none, of the agent.
const AdminFD = RoleFD

// An ingress's descriptors. From the last on is a channel for each worker and then,
// where the board is Contained, one for each cell and one for the link.
const (
	HTTPFD = RoleFD + iota
	HTTPSFD
	HealthFD
	ReturnedFD
	FirstChannelFD
)

// A worker's descriptors.
const (
	ReturnFD = RoleFD + iota
	// AssignmentFD brings the worker its index and its channel.
	AssignmentFD
)

// The link's descriptors: ReturnFD, as a worker has it, and these.
const (
	// LinkChannelFD brings the connections that ingress wants served on another node.
	LinkChannelFD = ReturnFD + 1 + iota
	// PeerFD is the listener for the other nodes.
	PeerFD
)

// Child is a process that a supervisor started.
type Child struct {
	Config
	Service
	Board  *board.Board
	Logger *slog.Logger
	title  []byte
}

// Join makes this process one of the node's, in the role that it was started for.
// The context ends when the process is told to drain.
func Join(service Service) (context.Context, *Child, error) {
	signals := catchSignals()
	if service.Role == Worker || service.Role == Cell || service.Role == Spare {
		exitOnFatalSignals()
	}
	// The kernel names a process after the path that was run: here, "exe".
	threads, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, name := range threads {
		_ = os.WriteFile(name, []byte("bulkhead"), 0)
	}

	service.Role = Role(strings.Clone(string(service.Role))) // it may lie in the title
	c := &Child{Service: service, Logger: NewLogger(os.Stderr).With("role", service.Role), title: claimTitle()}
	c.Retitle()
	settings := os.NewFile(ConfigFD, "config")
	defer settings.Close()
	if err := json.NewDecoder(io.NewSectionReader(settings, 0, math.MaxInt64)).Decode(&c.Config); err != nil {
		return nil, nil, fmt.Errorf("only a supervisor can start this role; use `bulkhead run`: %w", err)
	}
	memory := os.NewFile(BoardFD, "board")
	defer memory.Close()
	var err error
	if c.Board, err = board.Open(memory); err != nil {
		return nil, nil, err
	}
	if err := service.Role.sign(c.Data); err != nil {
		return nil, nil, err
	}
	// The next supervisor may have read the roster already, and would never stop us.
	if os.Getppid() != c.SupervisorPID {
		return nil, nil, errors.New("the supervisor has gone")
	}
	ctx, drain := context.WithCancel(context.Background())
	go func() {
		defer drain()
		signals.await(c)
	}()
	return ctx, c, nil
}

// NewLogger returns the logger for a node's own messages.
func NewLogger(w io.Writer) *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) }

// Network returns the process's way to origins, which counts its work in counters.
func (c *Child) Network(counters *board.Counters) *origin.Network {
	resolver := &net.Resolver{PreferGo: true}
	if c.Resolver.IsValid() {
		resolver.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, c.Resolver.String())
		}
	}
	return &origin.Network{
		Egress:   origin.Egress{Own: []netip.AddrPort{c.HTTP.Bound, c.HTTPS.Bound, c.Admin.Bound, c.Health.Bound, c.Peer.Bound}},
		Sources:  origin.NewSources(c.EgressIPs),
		Resolver: resolver,
		Hub:      c.HubLine(),
		Zone:     c.Info.Zone,
		Probes:   &c.Board.Probes,
		Counters: counters,
	}
}

// DepotOptions describes the node's cache.
func (c *Child) DepotOptions() depot.Options {
	return depot.Options{
		Dir: cmp.Or(c.Cache.Dir, filepath.Join(c.Data, "cache")), Board: &c.Board.Cache, Secret: c.Seed,
		Size: c.Cache.Size, Share: c.Cache.Share, Memory: c.Cache.Memory, Logger: c.Logger,
	}
}

// OpenAccessLog returns the process's access log, or nil where it is off.
func (c *Child) OpenAccessLog() *accesslog.Log {
	if c.AccessLog == "" {
		return nil
	}
	return accesslog.New(c.AccessLog, &c.Board.DroppedLogLines, slog.Int(string(c.Role), c.Index)).Through(&c.Board.Breakers)
}
