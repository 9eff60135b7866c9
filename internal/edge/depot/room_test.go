package depot

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// flood stores items, and waits for the sweeps that they start.
func flood(t *testing.T, p *Partition, prefix string, count int, each func()) {
	t.Helper()
	data := noise(1, 100_000)
	for i := range count {
		store(t, p, fmt.Sprint(prefix, i), data)
		if each != nil {
			each()
		}
		if i%4 == 3 || i == count-1 {
			settle(t, p.depot)
		}
	}
}

func TestATenantOverItsShareEvictsItsOwnOldest(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{Share: 2 << 20})
	a, b := n.pair()
	quiet := a.depot.Partition("quiet", 0)
	flood(t, quiet, "", 5, nil)
	store(t, a, "hot", []byte("x"))
	store(t, a, "cold", []byte("x"))
	expect(t, b, "cold", []byte("x"))
	flood(t, a, "", 60, func() { expect(t, b, "hot", []byte("x")) })
	if used := diskUse(a.dir); used > a.Limit() || used < a.Limit()*3/4 {
		t.Errorf("the tenant has %d bytes of a share of %d", used, a.Limit())
	}
	expectMiss(t, "cold", a, b)
	expect(t, b, "59", noise(1, 100_000))
	expect(t, quiet, "0", noise(1, 100_000))

	a.depot.Partition("shop", 1<<20)
	testkit.Eventually(t, "a lower limit is met", func() bool { return diskUse(a.dir) <= 1<<20 })
}

func TestUsageOutlastsARestartAndHeals(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*Partition) error{
		"kept":    func(*Partition) error { return nil },
		"damaged": func(p *Partition) error { return os.WriteFile(p.dir+"/"+usageFile, noise(1, 12), 0o600) },
		"deleted": func(p *Partition) error { return os.RemoveAll(p.dir) },
	} {
		n := newNode(t, Options{Share: 1 << 20})
		p, _ := n.pair()
		flood(t, p, "before", 9, nil)
		orphan := p.fillPath(p.id, 7)
		must(t, errors.Join(os.WriteFile(orphan, noise(1, 100_000), 0o600), harm(p)))
		n.restart()
		p, _ = n.pair()
		flood(t, p, "after", 8, nil)
		if _, err := os.Stat(orphan); err == nil || diskUse(p.dir) > p.Limit() {
			t.Errorf("%s: the tenant has %d bytes, and of the orphan: %v", name, diskUse(p.dir), err)
		}
		expect(t, p, "after0", noise(1, 100_000))
	}
}

func TestACountLosesNothingThatChangesBesideIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	p, _ := n.pair()
	count := func() { p.sweep(goal{over: math.MaxInt64}) }
	expectCharged := func(after string) {
		t.Helper()
		settle(t, p.depot)
		if used, has := p.account().Used.Load(), diskUse(p.dir); used < has {
			t.Fatalf("after %s the account has %d bytes, and the disk %d", after, used, has)
		}
	}
	data := noise(1, 100_000)
	store(t, p, "kept", data)

	f, _ := begin(t, p, "growing", -1)
	settle(t, p.depot)
	must(t, f.file.grow(100_000, func() error {
		count()
		return unix.Ftruncate(f.file.fd, 100_000)
	}))
	if used := p.account().Used.Load(); used < 200_000 {
		t.Fatalf("a count between a charge and its write left %d bytes in the account", used)
	}
	f.Abort()

	for round := range 200 {
		var counter sync.WaitGroup
		counter.Go(count)
		store(t, p, fmt.Sprint(round%8), data)
		counter.Wait()
		expectCharged(fmt.Sprint("round ", round))
	}
}

func TestAFullNodeTakesFromThoseAboveAnEqualPart(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{Size: 3 << 20})
	d := n.worker()
	small, early, late := d.Partition("small", 0), d.Partition("early", 0), d.Partition("late", 0)
	flood(t, small, "", 6, nil)
	flood(t, early, "", 22, nil)
	flood(t, late, "", 30, nil)
	// A sweep ends with the item that takes a tenant below nine tenths of its part.
	floor := n.Size/3*9/10 - cost(100_000)
	if all, least := diskUse(n.Dir), min(diskUse(early.dir), diskUse(late.dir)); all > n.Size || least < floor {
		t.Errorf("the node has %d bytes, and one of its large tenants %d", all, least)
	}
	for i := range 6 {
		expect(t, small, fmt.Sprint(i), noise(1, 100_000))
	}
}

func TestDiscardedAndIdleTenantsGiveTheirDiskBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	d := n.worker()
	gone, idle, kept := d.Partition("gone", 0), d.Partition("idle", 0), d.Partition("kept", 0)
	for _, p := range []*Partition{gone, idle, kept} {
		flood(t, p, "", 2, nil)
	}
	d.Discard("gone")
	settle(t, d)
	files, _ := filepath.Glob(idle.dir + "/*")
	for _, path := range append(files, idle.dir) {
		touch(path, time.Now().Add(-idleAfter-time.Hour))
	}
	n.restart()
	d = n.worker()
	d.survey()
	if left, _ := filepath.Glob(n.Dir + "/*/*"); len(left) != 1 || left[0] != kept.dir {
		t.Fatalf("these are left: %v", left)
	}
	d.Discard("")
	testkit.Eventually(t, "the cache is empty", func() bool { return diskUse(n.Dir) == 0 })
}

func TestTheWaterLevel(t *testing.T) {
	for _, c := range []struct {
		used       []int64
		size, want int64
	}{{[]int64{2000}, 1000, 1000}, {[]int64{900, 50, 900}, 1000, 450}, {[]int64{600, 600}, 1000, 500}, {[]int64{5}, -9, 1}} {
		var holdings []holding
		for _, used := range c.used {
			holdings = append(holdings, holding{used: used})
		}
		if got := waterLevel(holdings, c.size); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestNoShareIsLargerThanTheNodesCache(t *testing.T) {
	t.Parallel()
	d := Open(Options{Dir: t.TempDir()})
	disk, err := d.space()
	must(t, err)
	if got := d.Partition("shop", 1<<60).Limit(); got != disk.size {
		t.Errorf("the share is %d bytes of a cache of %d", got, disk.size)
	}
}
