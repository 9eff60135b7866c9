package worker

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A rig has two shared workers, which are every tenant's shard, and then cells.
const (
	rigWorkers = 2
	firstCell  = rigWorkers
	// dataVariable makes the test binary a worker on that data folder.
	dataVariable = "WORKER_TEST_DATA"
)

var (
	rigSeed   = make([]byte, 32)
	someone   = netip.MustParseAddr("192.0.2.1")
	rigsProxy = netip.MustParseAddr("192.0.2.200")
)

func TestMain(m *testing.M) {
	if os.Getenv(dataVariable) == "" {
		os.Exit(m.Run())
	}
	ctx, _ := signal.NotifyContext(context.Background(), unix.SIGTERM)
	b, err := board.Open(os.NewFile(node.BoardFD, "board"))
	if err == nil {
		err = Run(ctx, &node.Child{Service: node.Service{Role: node.Worker}, Board: b, Logger: node.NewLogger(os.Stderr), Config: node.Config{
			Data: os.Getenv(dataVariable), Seed: rigSeed, Workers: rigWorkers, ShardSize: rigWorkers, AllowFaults: true,
			DrainTimeout: testkit.Patience, TrustedProxies: []netip.Prefix{netip.PrefixFrom(rigsProxy, 32)},
		}})
	}
	if err != nil {
		panic(err)
	}
}

// rig runs real workers, and plays their supervisor and their ingress.
type rig struct {
	*board.Board
	t         *testing.T
	data      string
	memory    *os.File
	returns   *os.File
	authority *testkit.Authority
	places    *placement.Map
	processes map[int]*exec.Cmd
	channels  [rigWorkers + 2][2]int

	// returned counts the sockets that workers have sent back, and dialled those of clients.
	returned, dialled atomic.Int64
	// deaf makes ingress ignore the rulings.
	deaf atomic.Bool
}

// newRig starts no worker. Each tenant is at NAME.rig.test, under one wildcard certificate.
func newRig(t *testing.T, tenants map[string]tenant.Document) *rig {
	r := &rig{t: t, data: t.TempDir(), authority: testkit.NewAuthority(t), processes: map[int]*exec.Cmd{}}
	var err error
	r.Board, r.memory, err = board.Create(rigWorkers)
	testkit.Check(t, err)
	files, pair := store.Open(r.data), r.authority.Issue(t, "*.rig.test")
	_, err = files.Prepare()
	testkit.Check(t, err)
	var changes []store.Change
	for name, document := range tenants {
		host := name + ".rig.test"
		document.Name, document.Domains = name, []tenant.Domain{{Host: host, Cert: pair.Cert, Key: pair.Key}}
		img, err := translate.Image(&document, translate.Inputs{Version: 1})
		testkit.Check(t, err)
		changes = append(changes, store.Change{Tenant: name, Image: img, Hosts: []string{host}})
	}
	testkit.Check(t, files.Commit(changes, r.Board))
	testkit.Check(t, files.SetFilling(false))
	r.places = placement.New(files, r.Board, rigSeed, rigWorkers)
	for i := range r.channels {
		r.channels[i] = r.channel()
	}
	back := r.channel()
	r.returns = r.file(back[0])
	r.placeReturned(back[1])
	return r
}

// answering is a tenant that says "ok", and has each of these faults at /FAULT.
func answering(faults ...string) tenant.Document {
	routes := []tenant.Route{{Respond: &tenant.Respond{Body: "ok"}}}
	for _, fault := range faults {
		routes = append(routes, tenant.Route{Paths: []string{"/" + fault}, Fault: fault, Respond: &tenant.Respond{Body: "ok"}})
	}
	return tenant.Document{Routes: routes}
}

func (r *rig) channel() [2]int {
	send, receive, err := handoff.NewChannel()
	testkit.Check(r.t, err)
	r.t.Cleanup(func() { _, _ = unix.Close(send), unix.Close(receive) })
	return [2]int{send, receive}
}

// file returns a copy of a descriptor.
func (r *rig) file(fd int) *os.File {
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	testkit.Check(r.t, err)
	file := os.NewFile(uintptr(dup), "channel")
	r.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (r *rig) start(seats ...int) {
	for _, seat := range seats {
		assignment := r.channel()
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), dataVariable+"="+r.data, "GOMAXPROCS=1"), os.Stderr
		cmd.ExtraFiles = []*os.File{r.memory, r.memory, r.returns, r.file(assignment[1])}
		testkit.Check(r.t, cmd.Start())
		r.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		r.processes[seat] = cmd
		r.Seats[seat].PID.Store(int32(cmd.Process.Pid))
		testkit.Check(r.t, Assign(assignment[0], seat, r.channels[seat][1]))
		testkit.Eventually(r.t, "the worker runs", func() bool { return r.Seats[seat].Ran(cmd.Process.Pid) })
	}
}

func (r *rig) placeReturned(channel int) {
	raw, err := r.file(channel).SyscallConn()
	testkit.Check(r.t, err)
	go func() {
		buffer := make([]byte, handoff.MaxSize)
		_ = raw.Read(func(uintptr) bool {
			for {
				data, fd, err := handoff.Receive(channel, buffer)
				if err != nil {
					return false
				}
				note, _ := handoff.Parse(data)
				r.returned.Add(1)
				r.place(note, fd)
			}
		})
	}()
}

var offering sync.Mutex

// place gives a socket to its tenant's first seat that is not troubled, or else to its first.
func (r *rig) place(note handoff.Note, fd int) {
	defer unix.Close(fd)
	place, _ := r.places.Find(note.Host)
	seats := place.Seats()
	if r.deaf.Load() {
		seats = place.Shard
	}
	seats = slices.Sorted(slices.Values(seats))
	best := slices.IndexFunc(seats, func(seat int) bool { return r.Seats[seat].Advice.TroubledUntil.Load() < int64(board.Now()) })
	offering.Lock()
	note.Ticket, _ = r.Offer(0, func(board.Ticket) bool { return false })
	offering.Unlock()
	for channel := r.channels[seats[max(best, 0)]][0]; handoff.Send(channel, note.Append(nil), fd) == unix.EAGAIN; { //nolint:errorlint // a bare errno
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(channel), Events: unix.POLLOUT}}, 10)
	}
}

func (r *rig) dial(from netip.Addr, host string, kind handoff.Kind) (net.Conn, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	peer := message.Peer{Addr: netip.AddrPortFrom(from, uint16(r.dialled.Add(1)))}
	r.place(handoff.Note{Kind: kind, Host: []byte(host), Peer: peer}, ends[1])
	file := os.NewFile(uintptr(ends[0]), "client")
	defer file.Close()
	return net.FileConn(file)
}

// way is how a client speaks.
type way struct{ secure, http2 bool }

var (
	plain = way{}
	ways  = map[string]way{"plain": plain, "tls": {secure: true}, "h2": {secure: true, http2: true}}
)

// visitor is a client that opens its connections for one tenant, whichever it asks for.
type visitor struct {
	*http.Client
	base   string
	header http.Header
}

func (r *rig) visitor(w way, from netip.Addr, name string) *visitor {
	host, kind, scheme := name+".rig.test", handoff.Plain, "http://"
	if w.secure {
		kind, scheme = handoff.Secure, "https://"
	}
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: r.authority.Pool()}, ForceAttemptHTTP2: w.http2,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return r.dial(from, host, kind) },
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &visitor{Client: &http.Client{Transport: transport, Timeout: testkit.Patience}, base: scheme + host, header: http.Header{}}
}

// ask returns the status or the error. It uses POST, which the client never sends twice.
func (v *visitor) ask(name, path string) string {
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, v.base+path, nil)
	request.Host, request.Header = name+".rig.test", v.header
	response, err := v.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err.Error()
	}
	return fmt.Sprint(response.StatusCode)
}

func (r *rig) served(v *visitor, name, path string) {
	r.t.Helper()
	if got := v.ask(name, path); got != "200" {
		r.t.Fatalf("%s%s: %s", name, path, got)
	}
}

// flow keeps asking until the function that it returns is called. Any failure fails the test.
func (r *rig) flow(v *visitor, name, path string, pause time.Duration) (stop func()) {
	var stopped atomic.Bool
	var asking sync.WaitGroup
	asking.Go(func() {
		for pace := time.Tick(pause); !stopped.Load(); <-pace {
			if got := v.ask(name, path); got != "200" {
				r.t.Errorf("%s%s: %s", name, path, got)
				return
			}
		}
	})
	stop = func() { stopped.Store(true); asking.Wait() }
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) rule(name string, ruling wire.Ruling) { r.Rulings.Write(wire.Rulings{name: ruling}) }

func inCell(seats ...int) wire.Ruling { return wire.Ruling{State: wire.Quarantined, Cells: seats} }

// pieces counts a tenant's breadcrumbs on a seat that began after a time.
func (r *rig) pieces(seat int, name string, since board.Time) (count int) {
	for _, work := range r.Seats[seat].Crumbs.Recent() {
		if work.Tenant == name && work.Start > since {
			count++
		}
	}
	return count
}

// resident returns a seat's own memory.
func (r *rig) resident(seat int) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", r.processes[seat].Process.Pid))
	var mapped, resident, shared int64
	_, _ = fmt.Fscan(strings.NewReader(string(text)), &mapped, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
