package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// The layout of every node, unless Plan.Flags say otherwise.
const (
	Workers   = 8
	ShardSize = 2
)

// Patience bounds each wait for something that takes a moment on a quiet machine.
const Patience = 30 * time.Second

// Plan describes a fleet.
type Plan struct {
	Binary string
	// Nodes is how many join a control of their own; two or more are each other's
	// peers. With none, the fleet is one `run`.
	Nodes int
	// Places, in place of Nodes, are the nodes of a fleet that DNS steers.
	Places []Place
	// Flags are added to each node's.
	Flags []string
	// Logged has each node keep an access log, for Server.Runs.
	Logged bool
}

// Fleet is a running fleet that allows faults, and its tenants' origin.
type Fleet struct {
	*Yard
	// Control is Nodes[0] under `run`.
	Control *Server
	Nodes   []*Server
	Origin  *Origin
	// Roots vouch for every tenant's certificate.
	Roots  *x509.CertPool
	token  string
	logged bool
}

// Start returns a fleet that is ready and has no tenants.
func Start(ctx context.Context, plan Plan) (*Fleet, error) {
	yard, err := NewYard(plan.Binary)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Yard: yard, Roots: x509.NewCertPool(), token: rand.Text() + rand.Text(), logged: plan.Logged}
	if err := f.start(ctx, plan); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context, plan Plan) (err error) {
	if f.Origin, err = StartOrigin(); err != nil {
		return err
	}
	if plan.Nodes+len(plan.Places) == 0 {
		f.Control, err = f.addNode(localhost, "local", "run", plan.Flags...)
	} else {
		f.Control, err = f.newServer("control", "control")
	}
	if err != nil {
		return err
	}
	if err := f.Control.Start(ctx); err != nil {
		return err
	}
	for i := range plan.Nodes {
		flags := []string{"--control", f.Control.Admin}
		if plan.Nodes > 1 {
			peer, err := f.Address()
			if err != nil {
				return err
			}
			flags = append(flags, "--site", "loopback", "--peer", peer)
		}
		node, err := f.addNode(localhost, "node-"+strconv.Itoa(i+1), "node", append(flags, plan.Flags...)...)
		if err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	for _, place := range plan.Places {
		place.Flags = slices.Concat(plan.Flags, place.Flags)
		node, err := f.addPlace(place, plan.Places)
		if err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	root, err := os.ReadFile(filepath.Join(f.Control.data, "ca.pem"))
	if err != nil {
		return err
	}
	f.Roots.AppendCertsFromPEM(root)
	return f.AwaitWhole(ctx)
}

func (f *Fleet) newServer(name, role string) (s *Server, err error) {
	s = &Server{Name: name, fleet: f, data: filepath.Join(f.Dir, name)}
	s.Admin, err = f.Address()
	s.argv = []string{f.binary, role, "--data", s.data, "--admin", s.Admin}
	s.ready = func(ctx context.Context) error { return s.get(ctx, "/readyz", nil) }
	return s, err
}

func (f *Fleet) addNode(ip netip.Addr, name, role string, flags ...string) (*Server, error) {
	s, err := f.newServer(name, role)
	s.IP = ip
	for _, address := range []*string{&s.HTTP, &s.HTTPS} {
		if err == nil {
			*address, err = f.addressOn(ip)
		}
	}
	s.argv = slices.Concat(s.argv, []string{
		"--name", name, "--http", s.HTTP, "--https", s.HTTPS, "--allow-faults",
		"--workers", strconv.Itoa(Workers), "--shard-size", strconv.Itoa(ShardSize),
	}, flags)
	if f.logged {
		s.argv = append(s.argv, "--access-log", s.accessLog())
	}
	f.Nodes = append(f.Nodes, s)
	return s, err
}

// Close ends all that the fleet has started, and removes its folder.
func (f *Fleet) Close() error {
	err := f.Yard.Close()
	if f.Origin != nil {
		f.Origin.Close()
	}
	return err
}

// AwaitWhole waits until control counts on every node, and each has all its processes but cells.
func (f *Fleet) AwaitWhole(ctx context.Context) error {
	return Await(ctx, Patience, func() error {
		for _, s := range f.Nodes {
			if err := errors.Join(s.whole(ctx), f.Control.countsOn(ctx, s)); err != nil {
				return err
			}
		}
		return nil
	})
}

// AwaitLayers waits until each node knows a tenant's shard on all the others.
func (f *Fleet) AwaitLayers(ctx context.Context, tenant string) error {
	return Await(ctx, Patience, func() error {
		for _, s := range f.Nodes {
			place, err := s.Where(ctx, tenant)
			if err != nil {
				return err
			}
			known := 0
			for _, layer := range place.Layers {
				known += min(1, len(layer.Workers))
			}
			if known < len(f.Nodes) {
				return fmt.Errorf("%s knows %d of the site's %d layers", s.Name, known, len(f.Nodes))
			}
		}
		return nil
	})
}

// Apply returns once tenants are live on every node.
func (f *Fleet) Apply(ctx context.Context, tenants ...Document) error {
	var text bytes.Buffer
	for _, document := range tenants {
		text.WriteString("---\n")
		if err := json.NewEncoder(&text).Encode(document); err != nil {
			return err
		}
	}
	path := filepath.Join(f.Dir, "tenants.yaml")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return err
	}
	return f.Command(ctx, "apply", path)
}

// CommandError is a client command that failed, and the line of its output that says why.
type CommandError struct{ Command, Output string }

func (e *CommandError) Error() string { return fmt.Sprintf("`%s` failed: %s", e.Command, e.Output) }

// Command runs a client command against control. If that fails, the error is a *CommandError.
func (f *Fleet) Command(ctx context.Context, args ...string) error {
	var output bytes.Buffer
	cmd := command(append([]string{f.binary}, args...)...)
	cmd.Env = append(cmd.Env, "BULKHEAD_TOKEN="+f.token, "BULKHEAD_ADMIN="+f.Control.Admin)
	cmd.Stdout, cmd.Stderr = &output, &output
	p, err := f.Yard.start(cmd)
	if err != nil {
		return err
	}
	defer p.Kill()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.Exited:
	}
	if p.err != nil {
		return &CommandError{Command: args[0], Output: complaint(output.String())}
	}
	return nil
}

// complaint returns the first line that tells of neither progress nor a success.
func complaint(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return lines[max(0, slices.IndexFunc(lines, func(line string) bool {
		return !strings.HasPrefix(line, "stage ") && !strings.HasSuffix(line, " is live")
	}))]
}

// Pause waits for a time, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	pace.Sleep(ctx, d)
	return ctx.Err()
}

// Await repeats try every 10 ms until it succeeds. After limit, it returns its last error.
func Await(ctx context.Context, limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
		if err := Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
