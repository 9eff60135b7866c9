package depot

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var sizes = []int{0, 1, 1000, blockSize - 1, blockSize, blockSize + 1, smallBody, smallBody + 1, runSize, 3*runSize + 5}

func TestEveryRangeIsWhatWasWritten(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	a, b := n.pair()
	n.restart()
	restarted, alone := n.worker().Partition("shop", 0), Open(Options{}).Partition("shop", 0)
	random := rand.New(rand.NewPCG(1, 2))
	for i, size := range append(sizes, sizes...) {
		key, data, declared := fmt.Sprint("/", i), noise(uint64(i), size), size
		if i >= len(sizes) {
			declared = -1
		}
		for _, p := range []*Partition{a, alone} {
			f, _ := begin(t, p, key, declared)
			for rest := data; len(rest) > 0; {
				piece := rest[:min(len(rest), 1+random.IntN(2*runSize)>>random.IntN(8))]
				must(t, f.Write(piece))
				rest = rest[len(piece):]
			}
			must(t, f.Commit())
		}
		for _, p := range []*Partition{a, b, restarted, alone} {
			it := expect(t, p, key, data)
			must(t, it.Verify())
			for range 10 {
				from := random.IntN(size + 1)
				length := random.IntN(size - from + 1)
				var c client
				sent, err := it.Send(t.Context(), &c, int64(from), int64(length))
				if err != nil || it.Check(int64(from)) != nil || sent != int64(length) || !bytes.Equal(c.Bytes(), data[from:from+length]) {
					t.Fatalf("%d bytes from %d of %d: sent %d, error %v", length, from, size, sent, err)
				}
			}
			if _, err := it.Send(t.Context(), new(client), 0, int64(size+1)); !errors.Is(err, ErrLost) {
				t.Fatalf("a range past the end of %d bytes: %v", size, err)
			}
		}
	}
	if open := a.files.Load() + b.files.Load() + a.filling.Load() + a.leases.Load(); open != 0 {
		t.Errorf("%d files, leases and bytes are still held", open)
	}
}

func TestChangesShowInEveryWorkerAndNoOtherTenant(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	a, b := n.pair()
	other := n.worker().Partition("other", 0)
	for _, size := range []int{10, 200_000} {
		store(t, a, "k", noise(1, size))
		old := expect(t, b, "k", noise(1, size))
		expectMiss(t, "k", other)
		store(t, a, "k", noise(2, size))
		if _, err := b.Claim([]byte("k")).Revise(old, nil); !errors.Is(err, ErrAborted) {
			t.Fatalf("a replaced item was revised: %v", err)
		}
		for _, meta := range []string{"second", "third"} {
			_, err := b.Claim([]byte("k")).Revise(expect(t, b, "k", noise(2, size)), []byte(meta))
			must(t, err)
			for _, p := range []*Partition{a, b, n.worker().Partition("shop", 0)} {
				if got := expect(t, p, "k", noise(2, size)).Meta(); string(got) != meta {
					t.Fatalf("the meta is %q, want %q", got, meta)
				}
			}
		}
		b.Delete([]byte("k"))
		expectMiss(t, "k", a, b)
	}
	if left := diskUse(n.Dir); left > diskBlock {
		t.Errorf("%d bytes are left", left)
	}
}

func TestAHitInMemoryAllocatesNothing(t *testing.T) {
	p, _ := newNode(t, Options{}).pair()
	store(t, p, "k", noise(1, 1024))
	settle(t, p.depot)
	key, c := []byte("k"), new(client)
	if count := testing.AllocsPerRun(100, func() {
		c.Reset()
		it := p.Get(key)
		_ = it.Check(0)
		_, _ = it.Send(t.Context(), c, 0, -1)
	}); count != 0 {
		t.Errorf("a hit makes %v allocations", count)
	}
}

func TestOnlyAHotBodyIsSentByReference(t *testing.T) {
	t.Parallel()
	p, _ := newNode(t, Options{}).pair()
	data := noise(1, 1<<20)
	store(t, p, "k", data)
	for i := range copyAfter + 1 {
		var c client
		_, err := p.Get([]byte("k")).Send(t.Context(), &c, 0, -1)
		if err != nil || !bytes.Equal(c.Bytes(), data) || c.spans > 0 != (i == copyAfter) {
			t.Fatalf("send %d: %d bytes, %d of them spans, error %v", i, c.Len(), c.spans, err)
		}
	}
	// A reader goes on with the bytes that it began with.
	c := new(client)
	c.written = func() {
		if c.Len() > 300_000 {
			p.Delete([]byte("k"))
		}
	}
	if _, err := p.Get([]byte("k")).Send(t.Context(), c, 0, -1); err != nil || !bytes.Equal(c.Bytes(), data) {
		t.Fatalf("a reader of a deleted item got %d bytes, and error %v", c.Len(), err)
	}
	if held := p.files.Load() + p.mappings.Load() + p.depot.held; held != 0 {
		t.Errorf("%d descriptors and bytes are still held", held)
	}
}

func TestATenantKeepsItsPartOfMemory(t *testing.T) {
	t.Parallel()
	d := Open(Options{Memory: 1 << 20})
	quiet, loud, limited := d.Partition("quiet", 0), d.Partition("loud", 0), d.Partition("limited", 0)
	limited.LimitMemory(800_000)
	data := noise(1, 10_000)
	for i := range 25 {
		store(t, quiet, fmt.Sprint(i), data)
	}
	store(t, loud, "hot", data)
	for i := range 500 {
		store(t, loud, fmt.Sprint(i), data)
		store(t, limited, fmt.Sprint(i), data)
		expect(t, loud, "hot", data)
	}
	for i := range 25 {
		expect(t, quiet, fmt.Sprint(i), data)
	}
	if d.held > d.Memory || limited.held > 100_000 {
		t.Errorf("%d bytes are held, %d by the limited tenant", d.held, limited.held)
	}
}

func TestWhatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	p := newNode(t, Options{Share: 1 << 20}).worker().Partition("shop", 0)
	for _, c := range []struct{ key, meta, body int }{{MaxKey + 1, 0, 0}, {1, MaxMeta + 1, 0}, {1, 0, 2 << 20}} {
		if _, err := p.Claim([]byte(strings.Repeat("k", c.key))).Begin(make([]byte, c.meta), int64(c.body)); !errors.Is(err, ErrNoRoom) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	f, it := begin(t, p, "k", -1)
	r, data := read(t, it), noise(1, 900_000)
	must(t, f.Write(data))
	r.reach(t, len(data))
	if err := f.Write(data); !errors.Is(err, ErrNoRoom) {
		t.Fatalf("an item grew past the share: %v", err)
	}
	r.expect(t, data, ErrLost)
	expectMiss(t, "k", p)
}

func FuzzHeader(f *testing.F) {
	f.Add((&header{keySize: 3, serial: 9, extent: extent{size: 5}, sealed: true}).append(nil))
	f.Fuzz(func(t *testing.T, in []byte) {
		if h, ok := parseHeader(in); ok && (h.start() > headerSize+MaxKey+MaxMeta || h.sealed && h.size < 0) {
			t.Fatalf("took %+v", h)
		}
	})
}
