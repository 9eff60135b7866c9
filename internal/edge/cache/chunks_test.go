package cache

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// object is an origin with one large body, and perhaps some vices.
type object struct {
	length                                   int
	untagged, ignoresRange, lies, unmeasured bool
	version                                  atomic.Int64
	// breaks, unless zero, is where the next response breaks off.
	breaks atomic.Int64

	mu     sync.Mutex
	ranges []string
}

func (o *object) content(version int64) []byte {
	content := make([]byte, o.length)
	_, _ = rand.NewChaCha8([32]byte{byte(version)}).Read(content)
	return content
}

type vices struct {
	http.ResponseWriter
	*object
	left int64
}

func (v *vices) WriteHeader(status int) {
	if v.unmeasured {
		v.Header().Del("Content-Length")
	}
	v.ResponseWriter.WriteHeader(status)
}

func (v *vices) Write(text []byte) (int, error) {
	if v.left > 0 && v.left <= int64(len(text)) {
		_, _ = v.ResponseWriter.Write(text[:v.left-1])
		panic(http.ErrAbortHandler)
	}
	v.left -= int64(len(text))
	return v.ResponseWriter.Write(text)
}

func (o *object) serve(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.ranges = append(o.ranges, r.Header.Get("Range"))
	o.mu.Unlock()
	version := o.version.Load()
	w.Header().Set("Cache-Control", "max-age=600")
	w.Header().Set("Version", fmt.Sprint(version))
	if !o.untagged {
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
	}
	// It lies only about what the cache makes up, so that what passes can be checked.
	if o.ignoresRange {
		r.Header.Del("Range")
	} else if o.lies && r.Header.Get("Range") != "" && r.Header.Get("Surrogate-Capability") != "" && r.Header.Get("Range") != r.Header.Get("Wanted") {
		r.Header.Set("Range", "bytes=7-506")
	}
	http.ServeContent(&vices{w, o, o.breaks.Swap(0)}, r, "", time.Time{}, bytes.NewReader(o.content(version)))
}

func (o *object) expectRanges(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(o.ranges, want) {
		t.Errorf("the origin was asked for %q, want %q", o.ranges, want)
	}
	o.ranges = nil
}

// check requires of a visit that what it got is of one version, and all there if it looks so.
func (o *object) check(v *visit, asked string) error {
	if v.status == 0 || v.status == 416 {
		return nil
	}
	version, _ := strconv.ParseInt(v.header.Get("Version"), 10, 64)
	want := o.content(version)
	if v.status == 206 {
		var first, last, length int
		if _, err := fmt.Sscanf(v.header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &length); err != nil || length != o.length {
			return fmt.Errorf("%s: Content-Range %q", asked, v.header.Get("Content-Range"))
		}
		want = want[first : last+1]
	}
	got := []byte(v.text())
	if o.untagged && !bytes.HasPrefix(want, got) { // another version may serve, if it serves from the first byte
		for other := range o.version.Load() + 1 {
			if bytes.Contains(o.content(other), got) && (!v.ended || len(got) == len(want)) {
				return nil
			}
		}
	}
	if !bytes.HasPrefix(want, got) || v.ended && len(got) != len(want) || v.ended != (v.failure == nil) {
		return fmt.Errorf("%s: status %d, %d bytes of %d, ended %v, failed %v", asked, v.status, len(got), len(want), v.ended, v.failure != nil)
	}
	return nil
}

func (s *site) read(o *object, asked, says string) {
	s.t.Helper()
	v := s.ask("GET /", "Range: "+asked)
	if err := o.check(v, asked); err != nil || !v.ended || v.says() != says {
		s.t.Errorf("%s: %s, %v, %v; want %s", asked, v.says(), err, v.failure, says)
	}
}

func (s *site) evict(index int64) {
	if _, e := s.stores[0].get([]byte("http://site.test/?")); e != nil {
		s.stores[0].partition.Delete(chunkKey(e.body, index))
	}
}

func TestRangesFetchOnlyTheirChunks(t *testing.T) {
	t.Parallel()
	o := &object{length: 5500}
	s := newSite(t, o.serve)
	s.read(o, "bytes=-100", "fwd=uri-miss; stored")
	s.read(o, "bytes=5000-", "hit")
	o.expectRanges(t, "bytes=-1000")
	s.read(o, "bytes=1990-2010", "fwd=partial; stored")
	o.expectRanges(t, "bytes=1000-1999", "bytes=2000-2999")
	s.read(o, "", "fwd=partial; stored")
	o.expectRanges(t, "bytes=0-999", "bytes=3000-3999", "bytes=4000-4999")
	s.evict(3)
	s.read(o, "", "hit")
	s.read(o, "", "hit")
	o.expectRanges(t, "bytes=3000-3999")

	s.evict(3)
	o.version.Add(1)
	if v := s.ask("GET /"); v.ended || len(v.text()) != 3000 {
		t.Errorf("after a change, %d bytes came, and ended is %v", len(v.text()), v.ended)
	}
	s.read(o, "", "fwd=uri-miss; stored")
	s.read(o, "", "hit")
	o.expectRanges(t, "bytes=3000-3999", "")
}

func TestARangeThatIsNotStoredIsCutFromItsChunk(t *testing.T) {
	t.Parallel()
	for asked, trips := range map[string]int64{
		"bytes=0-1": 1, "bytes=1400-1700": 1, "bytes=0-332": 1, "bytes=1000-1999": 1, "bytes=2100-": 1, "bytes=-7": 1,
		"bytes=0-": 2, "bytes=990-1010": 2,
	} {
		o := &object{length: 2500}
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Set-Cookie", "a=1")
			o.serve(w, r)
		})
		v := s.ask("GET /", "Range: "+asked)
		if err := o.check(v, asked); err != nil || !v.ended || v.status != 206 || v.length != int64(len(v.text())) || s.asked.Load() != trips {
			t.Errorf("%s: status %d of length %d after %d trips, want %d: %v", asked, v.status, v.length, s.asked.Load(), trips, err)
		}
	}
}

func TestAWholeBodyIsFetchedOnce(t *testing.T) {
	t.Parallel()
	for _, length := range []int{0, 999, 1000, 1001, 2000, 4321} {
		for vices := range 4 {
			o := &object{length: length, untagged: vices&1 != 0, unmeasured: vices&2 != 0, ignoresRange: true}
			s := newSite(t, o.serve)
			s.read(o, "", "fwd=uri-miss; stored")
			s.read(o, "", "hit")
			if v := s.ask("GET /", "Range: bytes=-1"); length > 0 && (v.status != 206 || o.check(v, "") != nil) {
				t.Errorf("%+v: the last byte: status %d", o, v.status)
			}
			s.expectAsked(1)
		}
	}
}

func TestABodyOverTheSharePasses(t *testing.T) {
	t.Parallel()
	for _, unmeasured := range []bool{false, true} {
		o, small := &object{length: 1 << 20, untagged: true, unmeasured: unmeasured}, headers(minute)
		s := newSiteOf(t, 256<<10, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/small" {
				small(w, r)
			} else {
				o.serve(w, r)
				o.version.Add(1) // so that no second response can finish the first
			}
		})
		s.stores[0].chunk = 50_000
		s.ask("GET /small")
		for range 2 {
			if v := s.ask("GET /"); !v.ended || o.check(v, "") != nil {
				t.Errorf("%d bytes came: %v", len(v.text()), v.failure)
			}
		}
		s.expect("200, hit, response 1", "GET /small")
		s.expectAsked(3)
	}
}

// Whatever is evicted and however the origin behaves, no client gets a wrong byte. If the
// origin neither breaks off nor changes, all get all that they ask for.
func TestBodiesSurviveTrouble(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		flip := func(odds int) bool { return random.IntN(odds) == 0 }
		o := &object{length: 500 * random.IntN(14), untagged: flip(3), ignoresRange: flip(4), lies: flip(6), unmeasured: flip(3)}
		s, unruly := newSite(t, o.serve), flip(3)
		for range 6 {
			var round sync.WaitGroup
			for worker := range 1 + random.IntN(4) {
				first, evicted, when := random.IntN(7000), random.Int64N(7), random.IntN(5000)
				asked := []string{"", "", fmt.Sprintf("bytes=%d-", first), fmt.Sprintf("bytes=-%d", first+1), fmt.Sprintf("bytes=%d-%d", first, first+random.IntN(2500))}[random.IntN(5)]
				if unruly && flip(4) {
					o.breaks.Store(1 + random.Int64N(3000))
				}
				changes, forgets := unruly && flip(4), flip(10)
				v := &visit{beforeWrite: func(got int) error {
					if got >= when {
						if when = 1 << 30; changes {
							o.version.Add(1)
						}
						if s.evict(evicted); forgets {
							s.stores[0].partition.Delete([]byte("http://site.test/?"))
						}
					}
					return nil
				}}
				round.Go(func() {
					s.serve(worker, v, "GET /", "Range: "+asked, "Wanted: "+asked)
					if err := o.check(v, asked); err != nil || !unruly && !v.ended {
						t.Errorf("seed %d: %q: %v, %v", seed, asked, err, v.failure)
					}
				})
			}
			round.Wait()
		}
		s.jobs.Wait()
		for _, store := range s.stores {
			if len(store.bodies)+len(store.flights)+int(store.orphans.Load()) > 0 {
				t.Fatalf("seed %d: something is left over", seed)
			}
		}
	}
}
