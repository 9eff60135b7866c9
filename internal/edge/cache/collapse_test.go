package cache

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func slowly(answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(2 * time.Second)
		answer(w, r)
	}
}

func TestMissesAndValidationsCollapse(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newSite(t, slowly(headers("Cache-Control: max-age=1", `ETag: "a"`))) // stale by the time it comes
		for round := range int64(2) {
			visits, wait := s.crowd(200, "GET /", nil)
			wait()
			for _, v := range visits {
				if v.text() != "response 1" {
					t.Fatalf("a client got %q, %v", v.text(), v.failure)
				}
			}
			s.expectAsked(round + 1)
			time.Sleep(time.Minute)
		}
	})
}

func TestVariantsCollapseApart(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newSite(t, slowly(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "max-age=60")
			w.Header().Set("Vary", "Kind")
			_, _ = io.WriteString(w, r.Header.Get("Kind"))
		}))
		visits, wait := s.crowd(90, "GET /", func(i int) []string { return []string{fmt.Sprint("Kind: ", i%3)} })
		wait()
		for i, v := range visits {
			if v.text() != fmt.Sprint(i%3) {
				t.Fatalf("client %d got %q", i, v.text())
			}
		}
		s.expectAsked(3)
	})
}

func TestWaitersShareNothingPrivate(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, lines := range [][]string{{"Cache-Control: private"}, {minute, "Set-Cookie: a=b"}, {"Cache-Control: no-cache", "Last-Modified: Mon, 01 Jan 2001 00:00:00 GMT"}, {}} {
			s := newSite(t, slowly(headers(lines...)))
			for _, patience := range []time.Duration{4 * time.Second, 2 * time.Second} {
				start, seen := time.Now(), map[string]bool{}
				visits, wait := s.crowd(40, "GET /", nil)
				wait()
				for _, v := range visits {
					seen[v.text()] = true
				}
				if took := time.Since(start); len(seen) != len(visits) || took > patience {
					t.Errorf("%q: %d responses for %d clients, in %v", lines, len(seen), len(visits), took)
				}
			}
		}
	})
}

// dribble sends "first", and after each value from next a further word, until that is "".
func dribble(next <-chan string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		for word := "first"; word != ""; {
			if word == "break" {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, word)
			select {
			case word = <-next:
			case <-w.(*wire).gone:
				panic(http.ErrAbortHandler)
			}
		}
	}
}

func TestTheFirstClientHoldsNobodyUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, way := range []string{"leaves early", "leaves", "stalls"} {
			next, release := make(chan string), make(chan struct{})
			s, first := newSite(t, slowly(dribble(next))), new(visit)
			first.beforeWrite = func(int) error {
				if way == "stalls" {
					<-release
				}
				return errors.New("gone")
			}
			var led sync.WaitGroup
			led.Go(func() { s.serve(0, first, "GET /") })
			synctest.Wait()
			visits, wait := s.crowd(10, "GET /", nil)
			if synctest.Wait(); way == "leaves early" {
				first.leave()
			}
			time.Sleep(time.Minute)
			for _, v := range visits {
				if v.text() != "first" {
					t.Fatalf("%s: before the end, a client has %q", way, v.text())
				}
			}
			next <- " second"
			next <- ""
			wait()
			close(release)
			led.Wait()
			s.expect("200, hit, first second", "GET /")
			s.expectAsked(1)
		}
	})
}

func TestACutOffResponseIsNeitherStoredNorWhole(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		next := make(chan string)
		s := newSite(t, dribble(next))
		visits, wait := s.crowd(10, "GET /", nil)
		synctest.Wait()
		s.handler = headers(minute)
		next <- "break"
		wait()
		for _, v := range visits {
			if v.ended || v.failure == nil {
				t.Errorf("%q looks whole", v.text())
			}
		}
		if v := s.ask("GET /"); v.says() != "fwd=uri-miss; stored" {
			t.Errorf("afterwards: %s", v.says())
		}
	})
}

func TestUnwantedFetchesEnd(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, c := range []struct {
			draining bool
			within   time.Duration
		}{{false, orphanTime}, {true, orphanDrain}} {
			s, start := newSite(t, dribble(nil)), time.Now()
			s.draining.Store(c.draining)
			for i := range 2 * maxOrphans {
				s.serve(0, &visit{beforeWrite: func(int) error { return errors.New("gone") }}, fmt.Sprint("GET /", i))
			}
			if synctest.Wait(); s.stores[0].orphans.Load() != maxOrphans {
				t.Errorf("%d fetches go on", s.stores[0].orphans.Load())
			}
			if s.jobs.Wait(); time.Since(start) > c.within || len(s.stores[0].bodies)+len(s.stores[0].flights) > 0 {
				t.Errorf("they ended after %v, and left %v", time.Since(start), s.stores[0].bodies)
			}
		}
	})
}
