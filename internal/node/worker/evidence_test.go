package worker

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestACrashAfterItsRequestLeavesThatRequestsBreadcrumb(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]tenant.Document{"a": answering(tenant.CrashInChild)})
	r.start(0)
	v := r.visitor(plain, rigsProxy, "a")
	v.header.Set("X-Forwarded-For", someone.String())
	v.ask("a", "/x/../Crash_In_Child?secret")
	_ = r.processes[0].Wait()
	last := slices.MaxFunc(r.Seats[0].Crumbs.Recent(), func(a, b board.Work) int { return cmp.Compare(a.Start, b.Start) })
	same(t, "the last work", fmt.Sprintln(last.Tenant, last.Client, last.Method, last.Path), "a 192.0.2.1 POST /crash_in_child\n")
}

func (r *rig) open(name string, kind handoff.Kind) net.Conn {
	conn, err := r.dial(someone, name+".rig.test", kind)
	testkit.Check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestWorkThatWaitsForItsClientSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]tenant.Document{"a": {Routes: []tenant.Route{{Respond: &tenant.Respond{Body: strings.Repeat("x", 60<<10)}}}}})
	r.start(0)
	r.open("a", handoff.Secure)
	_, err := io.WriteString(r.open("a", handoff.Plain), strings.Repeat("GET / HTTP/1.1\r\nHost: a.rig.test\r\n\r\n", 100))
	testkit.Check(t, err)
	testkit.Eventually(t, "both wait", func() bool {
		work := r.Seats[0].Crumbs.InFlight()
		return len(work) == 2 && work[0].Phase == board.Waiting && work[1].Phase == board.Waiting
	})
	load := &r.Seats[0].Load
	same(t, "handshakes", load.Handshakes.Load(), 1)
	testkit.Eventually(t, "the transfer shows while it lasts", func() bool { return load.Bytes.Load() > 60<<10 && load.Transfers.Load() > 1 })
}

// examine returns the tenants of an examination, the one with most of something first. It
// asks again where a busy machine has let one pass without any of that from tenant a.
func (r *rig) examine(most func(board.TenantUsage) int64, during func(round int)) []board.TenantUsage {
	var usage board.Usage
	testkit.Eventually(r.t, "an examination sees the work", func() bool {
		number, round := r.Seats[0].Advice.Examine.Add(1), 0
		testkit.Eventually(r.t, "the examination ends", func() bool {
			during(round)
			round, usage = round+1, board.Usage{}
			return r.Seats[0].Usage.Read(&usage) && usage.Number == number
		})
		return slices.ContainsFunc(usage.Tenants, func(u board.TenantUsage) bool {
			return u.Tenant == "a" && most(u) > 0 && u.Requests+u.Handshakes > 0
		})
	})
	same(r.t, "the process", usage.PID, r.processes[0].Process.Pid)
	slices.SortFunc(usage.Tenants, func(a, b board.TenantUsage) int { return cmp.Compare(most(b), most(a)) })
	return usage.Tenants
}

func TestAnExaminationNamesWhoseWorkItIs(t *testing.T) {
	t.Parallel()
	// On a busy machine an examination may have a sample or two, which can be anyone's.
	cpu := func(u board.TenantUsage) int64 { return int64(u.CPU - 20*time.Millisecond) }
	grew := func(u board.TenantUsage) int64 { return u.Grew }
	for fault, most := range map[string]func(board.TenantUsage) int64{
		tenant.Spin: cpu, tenant.SpinInChild: cpu, tenant.Leak: grew, tenant.LeakUnaccounted: grew,
	} {
		t.Run(fault, func(t *testing.T) {
			r := newRig(t, map[string]tenant.Document{"a": answering(fault), "b": answering()})
			r.start(0)
			r.flow(r.visitor(plain, someone, "b"), "b", "/", 5*time.Millisecond)
			// The connection is the bystander's, and the work is not.
			v := r.visitor(ways["h2"], someone, "b")
			r.served(v, "b", "/")
			found := r.examine(most, func(round int) {
				if round < 4 {
					r.served(v, "a", "/"+fault)
				}
			})
			if found[0].Tenant != "a" {
				t.Errorf("got %+v", found)
			}
		})
	}
}

func TestAnExaminationCountsHandshakes(t *testing.T) {
	t.Parallel()
	r := twoTenants(t, 0)
	found := r.examine(func(u board.TenantUsage) int64 { return int64(u.Handshakes) }, func(int) {
		conn := tls.Client(r.open("a", handoff.Secure), &tls.Config{RootCAs: r.authority.Pool(), ServerName: "a.rig.test"})
		testkit.Check(t, conn.Handshake())
	})
	if len(found) != 1 || found[0].Requests != 0 {
		t.Errorf("got %+v", found)
	}
}

func TestAccountedMemoryCoversABurstAndNotALeak(t *testing.T) {
	if t.Parallel(); testkit.Race {
		t.Skip("the race detector has memory of its own")
	}
	r := newRig(t, map[string]tenant.Document{"a": answering(tenant.Leak)})
	r.start(0)
	unexplained := func() int64 { return (r.resident(0) - r.Seats[0].Load.Accounted.Load()) >> 20 }
	base, head := unexplained(), "GET / HTTP/1.1\r\nX: "+strings.Repeat("x", 60<<10)
	var conns []net.Conn
	for range 800 {
		conns = append(conns, r.open("a", handoff.Plain))
		_, err := io.WriteString(conns[len(conns)-1], head)
		testkit.Check(t, err)
	}
	testkit.Eventually(t, "the heads are held", func() bool { return r.resident(0) > 48<<20 })
	during := unexplained()
	for _, conn := range conns {
		_ = conn.Close()
	}
	testkit.Eventually(t, "the connections end", func() bool { return r.Seats[0].Connections.Load() == 0 })
	closed := int64(board.Now())
	testkit.Eventually(t, "a beat", func() bool { return r.Seats[0].Beat.Load() > closed })
	if after := unexplained(); max(during, after) > base+16 {
		t.Errorf("unexplained MiB: %d at first, %d in the burst, and %d after it", base, during, after)
	}
	v := r.visitor(plain, someone, "a")
	for leaks := 0; unexplained() < base+32; leaks++ {
		if r.served(v, "a", "/leak"); leaks > 16 {
			t.Fatal("a leak is accounted for")
		}
	}
}
