package taster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestEachFailureIsBlamedOnItsImageAlone(t *testing.T) {
	t.Parallel()
	good := imageOf(t, document("good", ""))
	for want, bad := range map[string][]byte{
		"it crashed while being loaded (exit status 2)":                                 imageOf(t, document("a", tenant.CrashOnLoad)),
		"it hung while being loaded":                                                    imageOf(t, document("a", tenant.HangOnLoad)),
		"it crashed while being released (exit status 2)":                               imageOf(t, document("a", tenant.CrashOnRelease)),
		"it crashed while serving a request (exit status 2: panic: index out of range)": []byte("bug:panic"),
		"it hung while serving a request (busy, with no progress)":                      []byte("bug:spin"),
		"it took over 256 MiB of memory while serving a request":                        []byte("bug:hog"),
		"not a tenant image": nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			for i, verdict := range taste(t, newTestPool(t, true), good, good, bad, good) {
				if got := final(t, verdict); i == 2 && got != "the taster stopped it: "+want || i != 2 && got != "" {
					t.Errorf("image %d: %q", i, got)
				}
			}
		})
	}
}

func TestInnocentImagesPass(t *testing.T) {
	t.Parallel()
	for name, images := range map[string][][]byte{
		"slow":                {[]byte("bug:slow")},
		"after damage":        {[]byte("bug:damage"), []byte("bug:victim")},
		"killed from outside": {[]byte("bug:killed " + filepath.Join(t.TempDir(), "met"))},
		"frozen from outside": {[]byte("bug:frozen " + filepath.Join(t.TempDir(), "met"))},
		"crashing later":      {imageOf(t, document("a", tenant.CrashLater))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, verdict := range taste(t, newTestPool(t, true), images...) {
				if got := final(t, verdict); got != "" {
					t.Error(got)
				}
			}
		})
	}
}

func TestTastersThatAreAlwaysKilledGiveNoVerdict(t *testing.T) {
	t.Parallel()
	later := taste(t, newTestPool(t, true), []byte("bug:always-killed"))[0].Later
	if err := testkit.Receive(t, "the verdict", later); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestFaultsNeedTheFlag(t *testing.T) {
	t.Parallel()
	pool := newTestPool(t, false)
	for _, fault := range tenant.Faults {
		if got := final(t, taste(t, pool, imageOf(t, document("a", fault)))[0]); !strings.Contains(got, "--allow-faults") {
			t.Errorf("%s: %q", fault, got)
		}
	}
}

func TestGoodImagesOvertakeAPoisonedTemplate(t *testing.T) {
	t.Parallel()
	pool := newTestPool(t, true)
	var images [][]byte
	for i := range 300 {
		images = append(images, imageOf(t, document(fmt.Sprint("t", i), tenant.HangOnLoad)))
	}
	good := imageOf(t, document("good", ""))
	verdicts := taste(t, pool, append(images, good)...)
	if got := final(t, verdicts[300]) + final(t, taste(t, pool, good)[0]); got != "" {
		t.Error(got)
	}
	if got := final(t, taste(t, pool, imageOf(t, document("other", tenant.CrashOnLoad)))[0]); !strings.Contains(got, "crashed") {
		t.Errorf("another poisoned image: %q", got)
	}
	if len(verdicts[299].Later) > 0 {
		t.Error("they waited for the template's last tenant")
	}
	pool.Close()
	if err := testkit.Receive(t, "the last verdict", verdicts[299].Later); !errors.Is(err, ErrUnavailable) {
		t.Errorf("after Close: %v", err)
	}
}

func TestUnrelatedPoisonIsSiftedInTheBackground(t *testing.T) {
	t.Parallel()
	var images [][]byte
	for i := range 24 {
		d := document("a", []string{tenant.CrashOnLoad, ""}[i%2])
		d.Origins[0].Weight = i + 1
		images = append(images, imageOf(t, d))
	}
	verdicts := taste(t, newTestPool(t, true), images...)
	if verdicts[23].Later == nil {
		t.Error("the call waited for every crash")
	}
	for i, verdict := range verdicts {
		if got := final(t, verdict); strings.Contains(got, "crashed") != (i%2 == 0) || i%2 == 1 && got != "" {
			t.Errorf("image %d: %q", i, got)
		}
	}
}

func TestAStrainedTasterIsKeptForSmallOrders(t *testing.T) {
	t.Parallel()
	pool, good := newTestPool(t, false), imageOf(t, document("good", ""))
	pool.paidOff.Store(int64(board.Now()) + int64(time.Hour))
	for _, verdict := range taste(t, pool, slices.Repeat([][]byte{good}, fewImages+1)...) {
		if got := final(t, verdict); got != "" || verdict.Later == nil {
			t.Errorf("got %q, later: %t", got, verdict.Later != nil)
		}
	}
	if _, err := pool.takeTurn(t.Context(), [][]byte{good}); err != nil {
		t.Error(err)
	}
}

func TestTheLargestTenantPasses(t *testing.T) {
	if t.Parallel(); testkit.Race {
		t.Skip("the race detector slows the taster, whose time is limited")
	}
	d := document("big", "")
	pair := testkit.NewAuthority(t).Issue(t, "*.big.test")
	for i := range 24_999 {
		d.Domains = append(d.Domains, tenant.Domain{Host: fmt.Sprintf("d%d.big.test", i), Cert: pair.Cert, Key: pair.Key})
	}
	for i := range 10_000 {
		d.Routes = append(d.Routes, tenant.Route{Paths: []string{fmt.Sprintf("/%d/*", i)}})
	}
	if got := final(t, taste(t, newTestPool(t, false), imageOf(t, d))[0]); got != "" {
		t.Error(got)
	}
}

func TestTheWarmTasterIsShownReplacedAndGivenNothing(t *testing.T) {
	t.Setenv("BULKHEAD_TOKEN", "secret")
	inherited, err := unix.MemfdCreate("inherited", 0)
	testkit.Check(t, err)
	defer unix.Close(inherited)
	pool := newTestPool(t, false)
	running := func(restarts uint32) int {
		testkit.Eventually(t, "a taster runs", func() bool { return pool.shown.Restarts.Load() == restarts && pool.shown.State() == board.Running })
		return int(pool.shown.PID.Load())
	}
	pid := running(0)
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	testkit.Check(t, err)
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	leaked := slices.ContainsFunc(files, func(path string) bool {
		target, _ := os.Readlink(path)
		return strings.Contains(target, "inherited")
	})
	if leaked || strings.Contains(string(environment), "secret") {
		t.Errorf("the taster has a descriptor (%t) or the token", leaked)
	}

	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP} {
		testkit.Check(t, unix.Kill(pid, signal))
	}
	if taste(t, pool, nil); running(0) != pid {
		t.Error("a signal for the node ended the taster")
	}
	testkit.Check(t, unix.Kill(pid, unix.SIGKILL))
	pid = running(1)
	pool.Close()
	if err := unix.Kill(pid, 0); err == nil || pool.shown.State() != board.Down {
		t.Errorf("after Close the taster is %s", pool.shown.State())
	}
	if _, err := pool.Taste(t.Context(), [][]byte{nil}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("after Close: %v", err)
	}
}

// BenchmarkTaste gives the time for each image with an ECDSA certificate, by the size of its batch.
func BenchmarkTaste(b *testing.B) {
	pool, authority := newTestPool(b, false), testkit.NewAuthority(b)
	images := make([][]byte, 512)
	for i := range images {
		d := document(fmt.Sprint("t", i), "")
		pair := authority.Issue(b, d.Domains[0].Host)
		d.Domains[0].Cert, d.Domains[0].Key = pair.Cert, pair.Key
		images[i] = imageOf(b, d)
	}
	for _, batch := range []int{1, len(images)} {
		b.Run(fmt.Sprint(batch), func(b *testing.B) {
			for left := b.N; left > 0; left -= batch {
				for _, verdict := range taste(b, pool, images[:min(left, batch)]...) {
					if got := final(b, verdict); got != "" {
						b.Fatal(got)
					}
				}
			}
		})
	}
}
