package control

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// listener is a node, as far as notices go.
type listener struct {
	s          *Service
	request    wire.NoticeRequest
	challenges atomic.Int64
}

// newListener returns one that has reported and caught up.
func newListener(t *testing.T, s *Service, name string) *listener {
	check(t, s.Report(t.Context(), name, wire.Report{NodeInfo: wire.NodeInfo{Heeds: true}}))
	l := &listener{s: s, request: wire.NoticeRequest{Node: name}}
	if page := l.ask(t.Context(), 0); !page.PurgeAll {
		t.Fatalf("a node with no position got %+v", page)
	}
	return l
}

func (l *listener) ask(ctx context.Context, wait time.Duration) wire.Notices {
	page, err := l.s.Notices(ctx, l.request, wait)
	if err == nil {
		l.request.Log, l.request.After = page.Log, page.Next
	}
	if page.Challenges != nil {
		l.request.Challenges = page.Challenges.Tag
		l.challenges.Store(int64(len(page.Challenges.Items)))
	}
	return page
}

func (l *listener) follow(t *testing.T) {
	var following sync.WaitGroup
	following.Go(func() {
		for t.Context().Err() == nil {
			l.ask(t.Context(), time.Minute)
		}
	})
	t.Cleanup(following.Wait)
}

// stillClock returns options with a clock that only the test moves, in milliseconds.
func stillClock(options Options) (Options, *atomic.Int64) {
	clock := new(atomic.Int64)
	clock.Store(time.Now().UnixMilli())
	options.Settled, options.Now = true, func() time.Time { return time.UnixMilli(clock.Load()) }
	return options, clock
}

func httpChallenge(n int) wire.Challenge {
	return wire.Challenge{Host: fmt.Sprintf("h%d.example.com", n), Type: "http-01", Token: "token", Answer: "answer"}
}

func TestNoticesReachNodesThroughAnyControl(t *testing.T) {
	testkit.Databases(t, func(t *testing.T, url string) {
		options, clock := stillClock(Options{Database: url, KeyFile: filepath.Join(t.TempDir(), "key")})
		s, ctx := open(t, options), t.Context()
		other := s
		if url != "" {
			other = open(t, options)
		}
		apply(t, s, puts(site("shop", "shop.example.com")), "created")
		dead := newListener(t, s, "dead")
		for range wire.NodeTimeout/time.Second + 1 {
			clock.Add(time.Second.Milliseconds())
			check(t, s.Report(ctx, "older", wire.Report{}))
		}
		check(t, s.Report(ctx, "left", wire.Report{NodeInfo: wire.NodeInfo{Heeds: true, Left: true}}))
		near, far := newListener(t, s, "near"), newListener(t, other, "far")
		near.follow(t)
		far.follow(t)

		var orders sync.WaitGroup
		withdrawals := make([]func(), 50)
		for i := range withdrawals {
			orders.Go(func() {
				if withdrawals[i] = must(s.publishChallenges(ctx, httpChallenge(i))); near.challenges.Load() == 0 || far.challenges.Load() == 0 {
					t.Error("publishing returned before the nodes had anything")
				}
			})
		}
		if orders.Wait(); near.challenges.Load() != 50 || far.challenges.Load() != 50 {
			t.Errorf("the nodes have %d and %d challenges", near.challenges.Load(), far.challenges.Load())
		}
		for _, withdraw := range withdrawals[1:] {
			withdraw()
		}
		testkit.Eventually(t, "one challenge is left", func() bool { return far.challenges.Load() == 1 })

		got := must(s.Purge(ctx, "shop", wire.PurgeRequest{Paths: wire.Texts{"/a"}}, testkit.Patience))
		if fmt.Sprint(got) != "{shop [far near older] [] [dead left]}" {
			t.Errorf("purged: %v", got)
		}
		clock.Add(wire.ChallengeLasts.Milliseconds())
		if page := dead.ask(ctx, 0); fmt.Sprint(page.Purges) != "[{shop [{ /a }]}]" || page.PurgeAll || dead.challenges.Load() != 0 {
			t.Errorf("on its return, a node got %+v", page)
		}
		if got := must(s.Purge(ctx, "shop", wire.PurgeRequest{}, 0)); !strings.Contains(fmt.Sprint(got.Unconfirmed), "dead") {
			t.Errorf("a node that asks and has yet to report is in touch: %v", got)
		}
	})
}

func TestChallengesOutlastControl(t *testing.T) {
	t.Parallel()
	options, _ := stillClock(Options{Data: t.TempDir()})
	s := open(t, options)
	alpn := func(token string) wire.Challenge {
		return wire.Challenge{Host: "a.example.com", Type: "tls-alpn-01", Token: token}
	}
	earlier := must(s.publishChallenges(t.Context(), alpn("earlier")))
	later := must(s.publishChallenges(t.Context(), alpn("later")))
	earlier()
	must(s.publishChallenges(t.Context(), httpChallenge(1)))
	check(t, s.Close())
	later()
	set := must(open(t, options).Notices(t.Context(), wire.NoticeRequest{}, 0)).Challenges
	if len(set.Items) != 2 || set.Items[0] != alpn("later") {
		t.Errorf("after a restart: %+v", set)
	}
}

func TestASilentNodeIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	options, _ := stillClock(Options{})
	s := open(t, options)
	silent, receipts := newListener(t, s, "silent"), &s.notices.receipts
	receipts.giveUp([]string{"silent"}, head(s)+1)
	hasty, cancel := context.WithTimeout(t.Context(), challengePatience)
	defer cancel()
	must(s.publishChallenges(hasty, httpChallenge(1)))
	silent.ask(t.Context(), 0)
	if receipts.stillLate("silent", silent.request.After) {
		t.Error("it is to be waited for again once it has caught up")
	}
}

func TestThePurgeLogIsBounded(t *testing.T) {
	testkit.Databases(t, func(t *testing.T, url string) {
		options, _ := stillClock(Options{Database: url})
		s, ctx := open(t, options), t.Context()
		apply(t, s, puts(site("shop", "shop.example.com"), site("blog", "blog.example.com")), "created created")
		away := newListener(t, s, "away")
		must(s.Purge(ctx, "blog", wire.PurgeRequest{Tags: wire.Texts{"news"}}, 0))
		for range 7 {
			must(s.Purge(ctx, "shop", wire.PurgeRequest{Paths: wire.Texts{"/" + strings.Repeat("x", 500<<10)}}, 0))
		}
		var got []string
		for more := true; more; {
			page := away.ask(ctx, 0)
			for _, p := range page.Purges {
				got = append(got, fmt.Sprint(p.Tenant, len(p.Targets)))
			}
			more = page.More
		}
		if want := "blog1 shop0 shop1 shop1 shop1 shop1 shop1"; strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
		if entry := must(s.Audit(ctx, "blog", "", 1)).Items[0]; entry.Action != "purge" || entry.Detail != "tag news" {
			t.Errorf("audited: %+v", entry)
		}
	})
}

func TestATenantsPurgesAreRationed(t *testing.T) {
	t.Parallel()
	options, clock := stillClock(Options{})
	s := open(t, options)
	apply(t, s, puts(site("shop", "shop.example.com"), site("blog", "blog.example.com")), "created created")
	purge := func(actor, tenant string) error {
		request := wire.PurgeRequest{Tags: strings.Fields(strings.Repeat("t ", wire.MaxPurgeTargets))}
		_, err := s.Purge(WithActor(t.Context(), Actor{Tenant: actor}), tenant, request, 0)
		return err
	}
	for range purgeBurst / wire.MaxPurgeTargets {
		check(t, purge("shop", "shop"))
	}
	if err := purge("shop", "shop"); !errors.Is(err, ErrTooManyPurges) {
		t.Errorf("past the burst: %v", err)
	}
	check(t, errors.Join(purge("blog", "blog"), purge("", "shop")))
	clock.Add(wire.MaxPurgeTargets / purgeRate * time.Second.Milliseconds())
	check(t, purge("shop", "shop"))
}

func TestPurgeTargets(t *testing.T) {
	t.Parallel()
	type texts = wire.Texts
	for want, request := range map[string]wire.PurgeRequest{
		"[]":                              {Paths: texts{"/a", "*"}},
		"[{ /a } { /b* } {  t}]":          {Paths: texts{"/a?x=*", "/b*#c"}, Tags: texts{" t"}},
		"[{a.test /* } {*.b.test /* }]":   {Domains: texts{"A.test:8080", "*.b.test"}},
		"[{a.test / } {b.test /x }]":      {Paths: texts{"HTTPS://A.test:8443?q", "/x"}, Domains: texts{"b.test"}},
		"[{::1 /u/http://x }]":            {Paths: texts{"http://[::1]:80/u/http://x"}},
		`paths[0]: "" is neither a path`:  {Paths: texts{""}},
		`paths[0]: "/*.png" has a *`:      {Paths: texts{"/*.png"}},
		`tags[0]: "" is not a tag`:        {Tags: texts{""}},
		"domains[0]: the host is empty":   {Domains: texts{""}},
		"a purge takes 1000 paths and ta": {Tags: strings.Fields(strings.Repeat("t ", 501)), Domains: texts{"a.test", "b.test"}},
	} {
		targets, err := purgeTargets(request)
		got := fmt.Sprint(targets)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
