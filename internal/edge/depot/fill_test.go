package depot

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestManyMissesMakeOneFillThatAllFollow(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	data := noise(1, 100_000)
	var fills atomic.Int32
	var all sync.WaitGroup
	readers := make(chan *reading, 200)
	claimed := make(chan *Fill, cap(readers))
	for i := range cap(readers) {
		p := []*Partition{a, b}[i%2]
		all.Go(func() {
			if f := p.Claim([]byte("k")); f != nil {
				fills.Add(1)
				claimed <- f
			}
			if it, _ := p.Await(t.Context(), []byte("k")); it != nil {
				readers <- read(t, it)
			}
		})
	}
	f := <-claimed
	_, err := f.Begin(nil, -1)
	must(t, errors.Join(err, f.Write(data[:10])))
	all.Wait()
	if close(readers); fills.Load() != 1 || len(readers) != cap(readers) {
		t.Fatalf("%d fills and %d readers", fills.Load(), len(readers))
	}
	var following []*reading
	for r := range readers {
		r.reach(t, 10)
		following = append(following, r)
	}
	must(t, errors.Join(f.Write(data[10:]), f.Commit()))
	for _, r := range following {
		r.expect(t, data, nil)
	}
}

func TestACutOffFillIsNeverWhole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		declared int
		end      func(*Fill)
	}{
		"aborted":           {-1, (*Fill).Abort},
		"aborted when full": {20_000, (*Fill).Abort},
		"short":             {30_000, func(f *Fill) { _ = f.Commit() }},
		"long":              {20_000, func(f *Fill) { _ = f.Write([]byte{0}) }},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newNode(t, Options{}).pair()
			data := noise(1, 20_000)
			f, it := begin(t, a, "k", c.declared)
			must(t, f.Write(data))
			near, far := read(t, it), read(t, b.Get([]byte("k")))
			near.reach(t, len(data))
			far.reach(t, len(data))
			c.end(f)
			near.expect(t, data, ErrAborted)
			far.expect(t, data, ErrAborted)
			expectMiss(t, "k", a, b)
			store(t, b, "k", data)
		})
	}
}

func TestDeleteLetsReadersFinishAndKeepsNothing(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	data := noise(1, 200_000)
	f, it := begin(t, a, "k", len(data))
	near, far := read(t, it), read(t, b.Get([]byte("k")))
	near.reach(t, 0)
	far.reach(t, 0)
	b.Delete([]byte("k"))
	expectMiss(t, "k", a, b)
	store(t, a, "k", []byte("new"))
	must(t, f.Write(data))
	if err := f.Commit(); !errors.Is(err, ErrAborted) {
		t.Fatalf("a void fill was kept: %v", err)
	}
	near.expect(t, data, nil)
	far.expect(t, data, nil)
	expect(t, a, "k", []byte("new"))
	expect(t, b, "k", []byte("new"))
}

func TestAFrozenHolderLosesItsLease(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	f, _ := begin(t, a, "begun", 5)
	undecided := a.Claim([]byte("claimed"))
	a.depot.leaseLock.Lock() // it renews nothing
	far := read(t, b.Get([]byte("begun")))
	it, err := b.Await(t.Context(), []byte("claimed"))
	far.expect(t, nil, ErrAborted)
	if a.depot.leaseLock.Unlock(); it != nil || err != nil {
		t.Fatalf("Await gave %v, %v", it, err)
	}
	store(t, b, "begun", []byte("later"))
	if _, err := undecided.Begin(nil, 0); err == nil || errors.Join(f.Write([]byte("early")), f.Commit()) == nil {
		t.Fatal("a late holder stored its item")
	}
	expect(t, a, "begun", []byte("later"))
}

func TestAHolderThatStopsBeforeItsRenameCannotRename(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	f, _ := begin(t, a, "k", 0)
	must(t, f.file.seal(&f.header))
	b.Delete([]byte("k"))
	if f.file.rename(a.path(f.id)) == nil {
		t.Fatal("a deleted item came back")
	}
}

func TestFillsPastATenantsLeasesStillWork(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	for i := range maxLeases {
		t.Cleanup(a.Claim(fmt.Append(nil, i)).Abort)
	}
	store(t, a, "kept", []byte("x"))
	expect(t, b, "kept", []byte("x"))
	f, _ := begin(t, a, "deleted", 0)
	if f.lease.Exists() || a.Claim([]byte("deleted")) != nil {
		t.Fatal("want a lease that is the worker's alone")
	}
	if b.Delete([]byte("deleted")); f.Commit() == nil {
		t.Fatal("a void fill was kept")
	}
	expectMiss(t, "deleted", a, b)
	if other, _ := begin(t, a.depot.Partition("other", 0), "k", 0); !other.lease.Exists() {
		t.Error("another tenant got no lease")
	}
}

func TestAFillOutlivesItsDisk(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*node, *Fill){
		"deleted": func(n *node, _ *Fill) { must(t, os.RemoveAll(n.Dir)) },
		"failing": func(_ *node, f *Fill) { f.file.fd = -1 },
	} {
		n := newNode(t, Options{})
		a, _ := n.pair()
		data := noise(1, 300_000)
		f, it := begin(t, a, name, -1)
		r := read(t, it)
		must(t, f.Write(data[:200_000]))
		settle(t, a.depot)
		harm(n, f)
		must(t, errors.Join(f.Write(data[200_000:]), f.Commit()))
		r.expect(t, data, nil)
		expect(t, a, name, data)
	}
}
