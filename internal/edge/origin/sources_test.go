package origin

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func sourcesOf(ranges ...string) *Sources {
	var list []netip.Prefix
	for _, text := range ranges {
		list = append(list, netip.MustParsePrefix(text))
	}
	return NewSources(list)
}

func TestCandidates(t *testing.T) {
	denied := egress.NewLists(egress.List{Denies: true, Entries: []egress.Entry{{Range: netip.MustParsePrefix("10.0.0.0/8")}}})
	for _, c := range []struct {
		sources *Sources
		all     []string
		want    string
	}{
		{nil, []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "192.0.2.1"}, "[192.0.2.1]"},
		{sourcesOf("198.51.100.1/32"), []string{"2001:db8::1", "192.0.2.1", "127.0.0.1"}, "[192.0.2.1]"},
		{sourcesOf("198.51.100.1/32"), []string{"2001:db8::1", "10.0.0.1"}, "[2001:db8::1]"},
		{sourcesOf("127.0.0.9/32"), []string{"2001:db8::1", "192.0.2.1"}, "[2001:db8::1 192.0.2.1]"},
	} {
		var all []netip.Addr
		for _, text := range c.all {
			all = append(all, netip.MustParseAddr(text))
		}
		p := &pool{network: &Network{Sources: c.sources}, policy: egress.Policy{Lists: denied}, addresses: newAddresses(nil, "a.test")}
		if got, _ := p.candidates(all); fmt.Sprint(got) != c.want {
			t.Errorf("of %v, got %v, want %s", all, got, c.want)
		}
	}
}

// inOwnNetwork runs the test again in a new network namespace, and there reports true.
func inOwnNetwork(t *testing.T) bool {
	const mark = "BULKHEAD_TEST_OWN_NETWORK"
	if os.Getenv(mark) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), mark+"=1", "GORACE=atexit_sleep_ms=0")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		}
		text, err := cmd.CombinedOutput()
		if err != nil && (cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == refusedNetwork) {
			t.Skipf("the kernel refuses a network namespace: %v %s", err, text)
		} else if err != nil {
			t.Errorf("%s", text)
		}
		return false
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	testkit.Check(t, err)
	up, err := unix.NewIfreq("lo")
	testkit.Check(t, err)
	up.SetUint16(unix.IFF_UP)
	err = errors.Join(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, up), os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40007"), 0))
	if err != nil {
		fmt.Print(err)
		os.Exit(refusedNetwork)
	}
	return true
}

// refusedNetwork is the status of a test that may not set up its namespace.
const refusedNetwork = 77

func TestSourcesOutlastPortExhaustion(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	const ports = 8
	network := &Network{Counters: new(board.Counters)}
	// fill connects to a port until that fails, and returns the sources that its listener saw.
	fill := func(port uint16, limit int) (seen []string, failure *message.Failure) {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		testkit.Check(t, err)
		defer listener.Close()
		p := &pool{network: network, port: port, addresses: newAddresses(nil, "127.0.0.1")}
		for len(seen) < limit {
			c, failure := p.dial(p.addresses.literal, testkit.Patience, false)
			if failure != nil {
				return seen, failure
			}
			accepted, err := listener.Accept()
			testkit.Check(t, err)
			t.Cleanup(func() { c.close(); _ = accepted.Close() })
			seen = append(seen, accepted.RemoteAddr().(*net.TCPAddr).IP.String())
		}
		return seen, nil
	}
	exhausts := func(what string, port uint16, want int) {
		seen, failure := fill(port, 100)
		if len(seen) != want || failure == nil || !errors.Is(failure, ErrNoPort) || blamesOrigin(failure) {
			t.Errorf("%s: %d connections, want %d; then %v", what, len(seen), want, failure)
		}
	}
	exhausts("with no sources", 80, ports)
	// The first has no port left for that target.
	network.Sources = sourcesOf("127.0.0.1/32", "127.0.0.2/31")
	exhausts("with two more addresses", 80, 2*ports)
	exhausts("to another target", 81, 3*ports)
	if seen, _ := fill(82, 3); fmt.Sprint(slices.Sorted(slices.Values(seen))) != "[127.0.0.1 127.0.0.2 127.0.0.3]" {
		t.Errorf("three connections came from %v", seen)
	}
	for text, usable := range map[string]bool{"127.0.0.4/30": true, "192.0.2.1/32": false, "127.255.255.255/32": false, "2001:db8::1/128": false} {
		if err := CheckSources([]netip.Prefix{netip.MustParsePrefix(text)}); (err == nil) != usable {
			t.Errorf("%s: %v", text, err)
		}
	}
}
