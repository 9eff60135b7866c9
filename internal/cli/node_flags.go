package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/plan"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// nodeFlags are those of `node` and `run`.
type nodeFlags struct {
	Data           string        `default:"./bulkhead-data" placeholder:"DIR" help:"Where all state is kept (default ${default})."`
	HTTP           listenAddress `name:"http" default:":8080" placeholder:"ADDR" help:"Where to serve HTTP (default ${default})."`
	HTTPS          listenAddress `name:"https" default:":8443" placeholder:"ADDR" help:"Where to serve HTTPS (default ${default})."`
	Admin          listenAddress `default:"127.0.0.1:8070" placeholder:"ADDR" help:"Where to serve the API and metrics (default ${default})."`
	Health         listenAddress `placeholder:"ADDR" help:"Where to serve only /healthz and /readyz, for a load balancer."`
	Workers        *int          `placeholder:"N" help:"The number of worker processes (default: twice the cores, and at least 8)."`
	ShardSize      *int          `placeholder:"K" help:"The number of workers that serve each tenant (default 2)."`
	AccessLog      string        `default:"off" placeholder:"FILE|-|off" help:"Where to write a line of JSON for each request (default ${default})."`
	TrustedProxies prefixes      `placeholder:"CIDR" help:"The peers whose forwarding headers are believed. Separate several with commas or spaces."`
	ProxyProtocol  bool          `help:"Expect a PROXY protocol header, from the trusted proxies if any are given."`
	Resolver       string        `placeholder:"IP[:PORT]" help:"The DNS server for origins' names (default: the system's)."`
	EgressIP       prefixes      `name:"egress-ip" placeholder:"IP|CIDR" help:"The addresses of this machine that connections to origins come from. Separate several with commas or spaces."`
	DrainDelay     time.Duration `placeholder:"DURATION" help:"On SIGTERM, how long to serve on while reporting not ready."`
	DrainTimeout   time.Duration `default:"30s" placeholder:"DURATION" help:"How long open requests then have to finish (default ${default})."`
	AllowFaults    bool          `help:"Take tenants that inject faults, for drills."`

	Cells         int           `default:"16" placeholder:"N" help:"The most cells, which hold suspects, culprits and big tenants: 3 to 16 (default ${default})."`
	CellMemory    tenant.Size   `default:"512MiB" placeholder:"SIZE" help:"The memory at which a cell is restarted (default ${default})."`
	QuarantineFor time.Duration `default:"30s" placeholder:"DURATION" help:"How long a culprit must behave to be released; it doubles for each repeat (default ${default})."`

	Sandboxes int `default:"128" placeholder:"N" help:"The most sandboxes that tenants' actions have in each worker: 1 to 1024 (default ${default})."`

	GeoIP string `name:"geoip" type:"existingfile" placeholder:"FILE" help:"A MaxMind database (mmdb) that gives rules the country of an address."`
	cacheFlags
	traceFlags

	Stage int           `placeholder:"N" help:"The node's turn in a rollout (default 0, the first canary)."`
	Site  string        `placeholder:"NAME" help:"The site that the node is in."`
	Zone  string        `placeholder:"NAME" help:"The zone that the node is in."`
	Ring  string        `default:"primary" enum:"primary,fallback" placeholder:"primary|fallback" help:"The ring that the node is in (default ${default})."`
	Peer  listenAddress `placeholder:"ADDR" help:"Where to listen for the other nodes of the site, and where they reach it."`
	presenceFlags
}

const (
	// maxWorkers is the most that a node can have.
	maxWorkers   = plan.NodeWorkers
	maxNameBytes = 253

	maxSandboxes       = 1024
	minCells, maxCells = 3, 16
	// minCellMemory leaves a cell's tenants something beside the program itself.
	minCellMemory tenant.Size = 16 << 20
)

func (r *nodeFlags) check() error {
	if r.GeoIP != "" {
		if err := geo.Check(r.GeoIP); err != nil {
			return fmt.Errorf("--geoip %s %w", r.GeoIP, err)
		}
	}
	workers, shardSize := r.layout()
	_, resolverErr := r.resolver()
	_, presenceErr := r.presence()
	switch {
	case workers < 1 || workers > maxWorkers:
		return fmt.Errorf("--workers must be from 1 to %d", maxWorkers)
	case shardSize < 1 || shardSize > workers:
		return fmt.Errorf("--shard-size must be from 1 to the number of workers, %d", workers)
	case r.DrainDelay < 0 || r.DrainTimeout < 0:
		return errors.New("--drain-delay and --drain-timeout cannot be negative")
	case r.Cells < minCells || r.Cells > maxCells:
		return fmt.Errorf("--cells must be from %d to %d", minCells, maxCells)
	case r.CellMemory < minCellMemory:
		return fmt.Errorf("--cell-memory must be at least %s", minCellMemory)
	case r.Sandboxes < 1 || r.Sandboxes > maxSandboxes:
		return fmt.Errorf("--sandboxes must be from 1 to %d", maxSandboxes)
	case r.QuarantineFor <= 0:
		return errors.New("--quarantine-for must be more than zero, such as 30s")
	case r.HTTP == "" || r.HTTPS == "" || r.Admin == "":
		return errors.New("--http, --https and --admin each need an address, such as :8080")
	case r.Stage < 0 || r.Stage > wire.MaxStage:
		return fmt.Errorf("--stage must be from 0, the first canary, to %d", wire.MaxStage)
	case len(r.Site) > maxNameBytes || len(r.Zone) > maxNameBytes || len(r.Peer) > maxNameBytes:
		return fmt.Errorf("--site, --zone and --peer can each have %d bytes at most", maxNameBytes)
	}
	return cmp.Or(resolverErr, presenceErr, checkEgressIPs(r.EgressIP.list), r.checkCache(), r.checkTracing())
}

func checkNodeName(name string) error {
	parts := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if strings.Trim(name, ".") == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, parts) {
		return fmt.Errorf("--name must be one word, of %d bytes at most", maxNameBytes)
	}
	return nil
}

func (r *nodeFlags) layout() (workers, shardSize int) {
	if workers = min(max(8, 2*runtime.GOMAXPROCS(0)), maxWorkers); r.Workers != nil {
		workers = *r.Workers
	}
	if shardSize = min(2, workers); r.ShardSize != nil {
		shardSize = *r.ShardSize
	}
	return workers, shardSize
}

func (r *nodeFlags) resolver() (netip.AddrPort, error) {
	if address, err := netip.ParseAddr(r.Resolver); err == nil {
		return netip.AddrPortFrom(address, 53), nil
	}
	server, err := netip.ParseAddrPort(r.Resolver)
	if err != nil && r.Resolver != "" {
		return server, errors.New("--resolver must be an IP address, with or without a port")
	}
	return server, nil
}

// listenAddress is HOST:PORT, where the host may be left out.
type listenAddress string

func (a *listenAddress) UnmarshalText(text []byte) error {
	// One BULKHEAD_ADMIN serves both `run` and the client commands, which take a URL.
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(string(text), "http://"), "https://"), "/")
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil && address != "" {
		return fmt.Errorf("%q is not an address; write HOST:PORT, [IPv6]:PORT or :PORT, with a port up to 65535", text)
	}
	*a = listenAddress(address)
	return nil
}

// prefixes are address ranges or single addresses.
type prefixes struct{ list []netip.Prefix }

// Decode takes the flag's value, and each further argument that is a range too.
func (p *prefixes) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("address range", &text); err != nil {
		return err
	}
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		prefix, err := parsePrefix(field)
		if err != nil {
			return err
		}
		p.list = append(p.list, prefix)
	}
	if _, err := parsePrefix(strings.TrimSuffix(ctx.Scan.Peek().String(), ",")); err == nil {
		return p.Decode(ctx)
	}
	return nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%q is not an address range; write one such as 10.0.0.0/8", text)
	}
	return prefix.Masked(), nil
}
