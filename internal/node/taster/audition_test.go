package taster

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
	"github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

const soundScript = "function handler(event) { return event }"

// scripted returns a tenant whose every request must pass an action, of which code is the canary.
func scripted(name, code string) *tenant.Document {
	d := document(name, "")
	d.Actions = map[string]tenant.EdgeAction{"guard": {
		Code: soundScript, OnError: "fail", Hooks: []string{"request", "response"},
		Versions: []tenant.ActionVersion{{Name: "canary", Header: "X-Canary", Code: code}},
	}}
	d.Secrets = map[string]tenant.Secret{"key": {Value: "hunter2"}}
	d.RuleSets = map[string][]tenant.Rule{"site": {{Then: []tenant.Action{{Action: "guard"}}}}}
	d.Routes = []tenant.Route{{RuleSets: []string{"site"}}}
	return d
}

func TestScriptsAreRefusedOnlyIfTheyCanNeverRun(t *testing.T) {
	t.Parallel()
	tasters := newTestPool(t, false)
	tasters.auditions.sandboxes = pool.New(pool.Options{Program: sandboxtest.Program(t)})
	for code, want := range map[string]string{
		soundScript:                               "",
		"function handler() { throw 1 }":          "",
		"function handler() { for (;;); }":        "",
		"function handler() { return 'nothing' }": "",
		"\nlet a = );":                            ", line 2: SyntaxError",
		"function handle() {}":                    ": the script has no handler",
		"\n\nthrow new Error(secrets.get('key'))": ", line 3: the script's top level threw Error: [secret]",
		"for (;;);":                               "top level ran for over 200ms",
		"new Uint8Array(1 << 28)":                 "top level ran out of memory",
	} {
		got := final(t, taste(t, tasters, imageOf(t, scripted("a", code)))[0])
		if (got == "") != (want == "") || !strings.Contains(got, want) || want != "" && !strings.Contains(got, `action "guard", version "canary"`) {
			t.Errorf("%q: got %q, want %q", code, got, want)
		}
	}
}

// fakeSandboxes counts the sandboxes that were used up.
type fakeSandboxes struct {
	run       func(sandbox.Job) *sandbox.Failure
	dismissed atomic.Int32
}

func (f *fakeSandboxes) Run(job sandbox.Job) sandbox.Outcome {
	return sandbox.Outcome{Result: sandbox.Result{Failure: f.run(job)}}
}
func (f *fakeSandboxes) Dismiss(sandbox.Owner) { f.dismissed.Add(1) }
func (*fakeSandboxes) Close()                  {}

func withFakeSandboxes(t *testing.T, run func(sandbox.Job) *sandbox.Failure) (*Pool, *fakeSandboxes) {
	tasters, fake := newTestPool(t, false), &fakeSandboxes{run: run}
	tasters.auditions.sandboxes = fake
	return tasters, fake
}

func TestTenantsShareAnAuditionUnlessTheirScriptsReadOtherData(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]int{soundScript: 1, soundScript + "; kv.get('n')": 3} {
		var vetted atomic.Int32
		tasters, _ := withFakeSandboxes(t, func(job sandbox.Job) *sandbox.Failure {
			if job.Event == nil {
				vetted.Add(1)
			}
			return nil
		})
		var images [][]byte
		for i := range 30 {
			d := scripted(fmt.Sprint("t", i), code)
			d.KV = map[string]tenant.Value{"n": {Value: fmt.Sprint(i % 3)}}
			images = append(images, imageOf(t, d))
		}
		for range 2 {
			for _, verdict := range taste(t, tasters, images...) {
				if got := final(t, verdict); got != "" {
					t.Error(got)
				}
			}
		}
		if got := int(vetted.Load()); got != 2*want {
			t.Errorf("%q: %d versions were vetted, want those of %d tenants", code, got, want)
		}
	}
}

func TestOneChangeOvertakesTheScriptsOfAnImport(t *testing.T) {
	t.Parallel()
	stuck, release := make(chan string, 100), make(chan struct{})
	tasters, _ := withFakeSandboxes(t, func(job sandbox.Job) *sandbox.Failure {
		select {
		case <-release:
		default:
			if strings.HasPrefix(job.Owner.Tenant, "bulk") {
				stuck <- job.Owner.Tenant
				<-release
			}
		}
		return nil
	})
	var images [][]byte
	for i := range 20 {
		images = append(images, imageOf(t, scripted(fmt.Sprint("bulk", i), fmt.Sprint(soundScript, "//", i))))
	}
	verdicts := taste(t, tasters, images...)
	seated := map[string]bool{}
	for range backSandboxes {
		seated[testkit.Receive(t, "an audition", stuck)] = true
	}
	// Its script is that of a tenant which still waits for a seat.
	waiting := 0
	for seated[fmt.Sprint("bulk", waiting)] {
		waiting++
	}
	got := final(t, taste(t, tasters, imageOf(t, scripted("one", fmt.Sprint(soundScript, "//", waiting))))[0])
	close(release)
	for _, verdict := range verdicts {
		got += final(t, verdict)
	}
	if got != "" {
		t.Error(got)
	}
}

func TestAnAuditionEndsWithTheLastThatAwaitsIt(t *testing.T) {
	t.Parallel()
	for abandoned, want := range map[int]error{1: nil, 2: ErrUnavailable} {
		release := make(chan struct{})
		tasters, _ := withFakeSandboxes(t, func(sandbox.Job) *sandbox.Failure {
			<-release
			return nil
		})
		a, b := imageOf(t, scripted("a", soundScript)), imageOf(t, scripted("b", soundScript))
		verdicts := taste(t, tasters, a, b)
		for _, verdict := range verdicts[:abandoned] {
			verdict.Abandon()
			verdict.Abandon()
		}
		again := taste(t, tasters, imageOf(t, scripted("c", soundScript)))[0]
		close(release)
		if got := testkit.Receive(t, "a verdict", verdicts[1].Later); !errors.Is(got, want) || final(t, again) != "" {
			t.Errorf("with %d abandoned: got %v, want %v, and a pass for the next tenant", abandoned, got, want)
		}
	}
}

func TestWhatASandboxsOwnTroubleMeans(t *testing.T) {
	t.Parallel()
	for cause, want := range map[sandbox.Cause]string{sandbox.Unavailable: "", sandbox.Busy: ErrUnavailable.Error(), sandbox.Crashed: "the taster stopped it"} {
		tasters, fake := withFakeSandboxes(t, func(job sandbox.Job) *sandbox.Failure {
			if cause == sandbox.Crashed && job.Event == nil {
				return nil
			}
			return sandbox.Fail(cause, "trouble")
		})
		verdict := taste(t, tasters, imageOf(t, scripted("a", soundScript)))[0]
		if got := final(t, verdict); (got == "") != (want == "") || !strings.HasPrefix(got, want) || errors.Is(verdict.Err, ErrUnavailable) {
			t.Errorf("%s: got %q", cause, got)
		}
		if len(tasters.auditions.passed) > 0 || fake.dismissed.Load() == 0 {
			t.Errorf("%s: it is remembered as a pass, or its sandbox is kept", cause)
		}
	}
}
