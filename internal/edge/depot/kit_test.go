package depot

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// node is a folder and a board, on which each Depot stands for a worker.
type node struct {
	t *testing.T
	Options
}

func newNode(t *testing.T, options Options) *node {
	options.Dir, options.Board = filepath.Join(t.TempDir(), "cache"), new(board.Cache)
	return &node{t, options}
}

func (n *node) worker() *Depot {
	d := Open(n.Options)
	n.t.Cleanup(func() { settle(n.t, d) })
	return d
}

// pair returns one tenant's partition in two workers.
func (n *node) pair() (a, b *Partition) {
	return n.worker().Partition("shop", 0), n.worker().Partition("shop", 0)
}

// restart loses all but the disk.
func (n *node) restart() { n.Board = new(board.Cache) }

// settle waits for a worker's chores.
func settle(t *testing.T, d *Depot) {
	t.Helper()
	d.mu.RLock()
	chores := []*chore{&d.surveying, &d.emptying}
	for _, weak := range d.partitions {
		if p := weak.Value(); p != nil {
			chores = append(chores, &p.sweeping)
		}
	}
	d.mu.RUnlock()
	for _, c := range chores {
		testkit.Eventually(t, "the chores are done", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return !c.running
		})
	}
}

// diskUse is what du would say of a folder's files.
func diskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return nil
	})
	return total
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// client is a Responder that takes spans, as plain HTTP/1 does.
type client struct {
	message.Responder
	bytes.Buffer
	spans int
	// flushed, if set, is told how much there is at each Flush. written is called at each Write.
	flushed chan int
	written func()
}

func (c *client) Write(piece []byte) error {
	if c.Buffer.Write(piece); c.written != nil {
		c.written()
	}
	return nil
}

func (c *client) Flush() error {
	if c.flushed != nil {
		c.flushed <- c.Len()
	}
	return nil
}

func (c *client) WriteSpan(span message.Span) (int64, error) {
	if len(span) == 0 {
		return 100_000, nil
	}
	piece := span[:min(len(span), 300_000)]
	c.spans++
	return int64(len(piece)), c.Write(piece)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T, p *Partition, key string, length int) (*Fill, *Item) {
	t.Helper()
	f := p.Claim([]byte(key))
	if f == nil {
		t.Fatalf("the lease on %s is taken", key)
	}
	t.Cleanup(f.Abort)
	it, err := f.Begin([]byte("meta"), int64(length))
	must(t, err)
	return f, it
}

func store(t *testing.T, p *Partition, key string, data []byte) {
	t.Helper()
	f, _ := begin(t, p, key, len(data))
	must(t, errors.Join(f.Write(data), f.Commit()))
}

// expect fails unless the item under key is data.
func expect(t *testing.T, p *Partition, key string, data []byte) *Item {
	t.Helper()
	it := p.Get([]byte(key))
	if it == nil {
		t.Fatalf("%s is a miss", key)
	}
	var c client
	_, err := it.Send(t.Context(), &c, 0, -1)
	if n, whole := it.Length(); err != nil || !whole || n != int64(len(data)) || !bytes.Equal(c.Bytes(), data) {
		t.Fatalf("%s: got %d bytes of %d, whole %v, error %v; want the %d that were stored", key, c.Len(), n, whole, err, len(data))
	}
	return it
}

func expectMiss(t *testing.T, key string, partitions ...*Partition) {
	t.Helper()
	for i, p := range partitions {
		if p.Get([]byte(key)) != nil {
			t.Fatalf("%s is a hit in worker %d", key, i)
		}
	}
}

// reading is a Send in the background.
type reading struct {
	client
	done chan error
}

func read(t *testing.T, it *Item) *reading {
	r := &reading{client{flushed: make(chan int, 1000)}, make(chan error, 1)}
	go func() {
		_, err := it.Send(t.Context(), &r.client, 0, -1)
		r.done <- err
	}()
	return r
}

// reach waits until the client has been flushed so many bytes.
func (r *reading) reach(t *testing.T, size int) {
	t.Helper()
	for got := -1; got < size; {
		select {
		case got = <-r.flushed:
		case err := <-r.done:
			t.Fatalf("the reader ended before %d bytes: %v", size, err)
		}
	}
}

func (r *reading) expect(t *testing.T, data []byte, want error) {
	t.Helper()
	if err := <-r.done; !errors.Is(err, want) || !bytes.Equal(r.Bytes(), data) {
		t.Fatalf("the reader got %d bytes and error %v, want %d and %v", r.Len(), err, len(data), want)
	}
}
