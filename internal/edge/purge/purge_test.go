package purge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type target = wire.PurgeTarget

// boot returns the ledger of a node that has started on a folder, and caught up.
func boot(data string) *Ledger {
	l := Open(data, new(board.Purges))
	l.Vouch()
	return l
}

func purge(t *testing.T, l *Ledger, tenant string, targets ...target) {
	t.Helper()
	_, err := l.Record([]wire.Purge{{Tenant: tenant, Targets: targets}})
	testkit.Check(t, err)
}

func tagged(name, value string) Tags {
	return AppendTags(nil, message.Header{message.NewField([]byte(name), []byte(value))})
}

func stampAt(mark Mark) *Stamp {
	stamp := new(Stamp)
	stamp.Set(mark)
	return stamp
}

func spares(b *Book, since Mark, path string) bool {
	return b.Keeps(stampAt(since), []byte("a.shop.test"), []byte(path), nil)
}

func TestWhatATargetNames(t *testing.T) {
	t.Parallel()
	long := "/" + strings.Repeat("x", 600)
	tags := append(tagged("cache-tag", "red, Two Words ,,"), tagged("Surrogate-Key", "a,b \tblue")...)
	for _, c := range []struct {
		target
		path   string
		purged bool
	}{
		{target{Path: "/a/b.png"}, "/A/%42.png?v=1", true},
		{target{Path: "/a/%62.PNG"}, "/a//x/../b.png", true},
		{target{Path: "/é"}, "/%c3%a9", true},
		{target{Path: "/a/b.png"}, "/a/b.png2", false},
		{target{Path: "/a"}, "/a/b", false},
		{target{Path: "/"}, "/a", false},
		{target{Path: "/"}, "/?a", true},
		{target{Path: "/a/*"}, "/a/", true},
		{target{Path: "/a/*"}, "/A/b/c", true},
		{target{Path: "/a/*"}, "/ab", false},
		{target{Path: "/a*"}, "/ab", true},
		{target{Path: "/a/.*"}, "/a/b", false},
		{target{Path: "/a%2A"}, "/ab", false},
		{target{Path: "/a%2A"}, "/a*", true},
		{target{Path: long + "/*"}, long + "/y", true},
		{target{Path: long}, long + "y", false},
		{target{Host: "a.shop.test", Path: "/*"}, "/x", true},
		{target{Host: "*.shop.test", Path: "/x"}, "/x", true},
		{target{Host: "b.shop.test", Path: "/*"}, "/x", false},
		{target{Tag: "RED"}, "/", true},
		{target{Tag: "two words"}, "/", true},
		{target{Tag: "a,b"}, "/", true},
		{target{Tag: "blue", Host: "a.shop.test"}, "/", true},
		{target{Tag: "blue", Host: "b.shop.test"}, "/", false},
		{target{Tag: "two"}, "/", false},
		{target{Tag: "/"}, "/", false},
		{target{}, "/of/a/later/release", true},
	} {
		r := newRecord()
		before := r.mark
		r.add([]wire.Purge{{Targets: []target{c.target}}})
		host, path := []byte("a.shop.test"), []byte(c.path)
		if r.spares(before, host, path, tags) == c.purged || !r.spares(r.mark, host, path, tags) {
			t.Errorf("%.40v on %.40s: want purged=%v, and only before the purge", c.target, c.path, c.purged)
		}
	}
}

func TestAResponseWithTooManyTagsGoesWithAny(t *testing.T) {
	t.Parallel()
	r := newRecord()
	before := r.mark
	r.add([]wire.Purge{{Targets: []target{{Tag: "last"}}}})
	many := strings.Repeat("t ", MaxTags)
	if !r.spares(before, nil, nil, tagged("Surrogate-Key", many)) || r.spares(before, nil, nil, tagged("Surrogate-Key", many+"u last")) {
		t.Error("only the response past the limit is to be purged")
	}
}

func TestBooksAgreeWithAModel(t *testing.T) {
	t.Parallel()
	type item struct {
		tenant, path, tag string
		mark              Mark
		stamp             *Stamp
		purged            bool
	}
	for seed := range uint64(3) {
		random, data := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		pick := func(list ...string) string { return list[random.IntN(len(list))] }
		l, books := boot(data), map[string]*Book{}
		book := func(tenant string) *Book {
			worker := tenant + pick("0", "1")
			if books[worker] == nil {
				books[worker] = l.OfLife(tenant, 0)
			}
			return books[worker]
		}
		var items []*item
		for step := range 150 {
			tenant, path, tag := pick("shop", "blog"), pick("/a/", "/b/")+pick("1", "2", "3"), pick("x", "y", "z")
			gone := func(*item) bool { return false }
			switch n := random.IntN(40); {
			case n == 0:
				testkit.Check(t, l.RecordAll())
				for _, it := range items {
					it.purged = true
				}
			case n == 1:
				purge(t, l, tenant)
				gone = func(*item) bool { return true }
			case n < 4:
				l, books = boot(data), map[string]*Book{}
			case n < 9:
				purge(t, l, tenant, target{Path: path}, target{Tag: tag})
				gone = func(it *item) bool { return it.path == path || it.tag == tag }
			case n < 12:
				purge(t, l, tenant, target{Path: path[:3] + "*"})
				gone = func(it *item) bool { return it.path[:3] == path[:3] }
			default:
				it := &item{tenant: tenant, path: path, tag: tag, mark: book(tenant).Mark(), stamp: new(Stamp)}
				it.stamp.Set(it.mark)
				items = append(items, it)
			}
			for _, it := range items {
				it.purged = it.purged || it.tenant == tenant && gone(it)
				b, path, tags := book(it.tenant), []byte(it.path), tagged("Cache-Tag", it.tag)
				if b.Keeps(stampAt(it.mark), nil, path, tags) == it.purged || b.Keeps(it.stamp, nil, path, tags) == it.purged {
					t.Fatalf("seed %d, step %d: wrong about %+v", seed, step, it)
				}
			}
		}
	}
}

func TestOldRecordsFold(t *testing.T) {
	t.Parallel()
	l := boot(t.TempDir())
	b := l.OfLife("shop", 0)
	first := b.Mark()
	var late Mark
	for round := range 3 {
		purges := make([]wire.Purge, MaxRecords/2)
		for i := range purges {
			purges[i] = wire.Purge{Tenant: "shop", Targets: []target{{Path: fmt.Sprintf("/%d/%d", round, i)}}}
		}
		if late = b.Mark(); !spares(b, first, "/other") {
			t.Fatalf("folded within the limit, in round %d", round)
		}
		_, err := l.Record(purges)
		testkit.Check(t, err)
	}
	if spares(b, first, "/0/0") || spares(b, late, "/2/0") || !spares(b, late, "/other") || len(b.current().entries) > MaxRecords*entrySize {
		t.Errorf("after folding, with %d bytes", len(b.current().entries))
	}
}

func TestDoubtEndsInAMiss(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(path string) error{
		"removed":     os.Remove,
		"emptied":     func(path string) error { return os.Truncate(path, 0) },
		"cut":         func(path string) error { return os.Truncate(path, int64(headSize+4)) },
		"overwritten": func(path string) error { return os.WriteFile(path, make([]byte, headSize+entrySize+4), 0o600) },
		"unreadable":  func(path string) error { _ = os.Remove(path); return os.Mkdir(path, 0o700) },
		"no folder": func(path string) error {
			_ = os.RemoveAll(filepath.Dir(path))
			return os.WriteFile(filepath.Dir(path), nil, 0o600)
		},
	} {
		data := t.TempDir()
		l := boot(data)
		before := l.OfLife("shop", 0).Mark()
		purge(t, l, "shop", target{Path: "/a"})
		testkit.Check(t, harm(l.path("shop")))
		l = boot(data)
		b := l.OfLife("shop", 0)
		after := b.Mark()
		if spares(b, before, "/a") || !spares(b, after, "/a") {
			t.Errorf("%s: only what is cached after the damage is to be spared", name)
		}
		if purge(t, l, "shop", target{Path: "/a"}); spares(b, after, "/a") {
			t.Errorf("%s: the next purge is lost", name)
		}
	}
}

func TestOnlyATenantThatCachesHasAFile(t *testing.T) {
	t.Parallel()
	l := boot(t.TempDir())
	l.OfLife("shop", 0).Mark()
	l.OfLife("loaded", 0)
	purge(t, l, "blog", target{Path: "/a"})
	purge(t, l, "../position")
	entries, err := os.ReadDir(l.tenants())
	if testkit.Check(t, err); len(entries) != 1 {
		t.Errorf("files: %v", entries)
	}
}

func TestLivesShareNothing(t *testing.T) {
	t.Parallel()
	l := boot(t.TempDir())
	first, second := l.OfLife("shop", 0), l.OfLife("shop", 2)
	if spares(second, first.Mark(), "/") || !spares(l.OfLife("shop", 2), second.Mark(), "/") {
		t.Error("an item is to be spared in its own life alone")
	}
}

func TestAStartingNodeWaitsToHearWhatItMissed(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	before := boot(data).OfLife("shop", 0).Mark()
	l, verdict := Open(data, new(board.Purges)), make(chan bool)
	l.board.Opened.Store(int64(board.Now() + board.Time(testkit.Patience)))
	go func() { verdict <- spares(l.OfLife("shop", 0), before, "/a") }()
	purge(t, l, "shop", target{Path: "/a"})
	if l.Vouch(); testkit.Receive(t, "the verdict", verdict) {
		t.Error("it served what was purged while it was down")
	}
	l = Open(data, new(board.Purges))
	if l.board.Opened.Store(int64(board.Now() - board.Time(StartHold))); !spares(l.OfLife("shop", 0), before, "/b") {
		t.Error("with no agent, it is to serve after the hold")
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	b, path := boot(t.TempDir()).OfLife("shop", 0), []byte("/a")
	var stamp Stamp
	stamp.Set(b.Mark())
	purge(t, b.ledger, "shop", target{Path: "/b"})
	if n := testing.AllocsPerRun(10, func() { b.Keeps(&stamp, nil, path, nil) }); n != 0 || stamp.Mark() != b.Mark() {
		t.Errorf("%v allocations", n)
	}
	if none := (*Ledger)(nil).OfLife("shop", 0); !spares(none, none.Mark(), "/") || !none.Keeps(&stamp, nil, nil, nil) {
		t.Error("a nil ledger is to spare all")
	}
}

func FuzzRecord(f *testing.F) {
	sound := newRecord()
	f.Add(sound.encode(), "/a/%2e./B;x", "red")
	f.Fuzz(func(t *testing.T, file []byte, path, tag string) {
		if r, ok := decode(file); ok && !slices.Equal(r.encode(), file) {
			t.Error("a file does not survive a round trip")
		}
		path, _, _ = strings.Cut("/"+path, "?")
		r := newRecord()
		before := r.mark
		if r.add([]wire.Purge{{Targets: []target{{Path: path}}}}); r.spares(before, nil, []byte(path), tagged("Cache-Tag", tag)) {
			t.Errorf("%q survives its own purge", path)
		}
	})
}
