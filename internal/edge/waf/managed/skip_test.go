package managed

import (
	"flag"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/crstest"
)

var wholeCorpus = flag.Bool("corpus", false, "compare with plain Coraza on every regression case")

// inspector adds to evaluated the rules that Coraza is given.
func inspector(set *Set, paranoia int, evaluated *int) crstest.Inspector {
	tuning := &Tuning{Paranoia: paranoia, Responses: true, BodyLimit: 1 << 20}
	return func(r *crstest.Request, response *crstest.Response) (crstest.Result, error) {
		var i Inspection
		defer i.Reset()
		err := i.Request(set, tuning, &Request{Subject: r.Subject(), Body: r.Body})
		score := i.Score
		if err == nil && response != nil {
			err = i.Response(response.Status, crstest.Fields(response.Header), response.Body)
		}
		*evaluated += i.evaluated
		return crstest.Result{Blocked: i.Blocked, Score: score, Rules: i.Rules}, err
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSkippingChangesNoVerdict(t *testing.T) {
	files, each := uint32(4), 6
	if testkit.Race {
		t.Skip("nothing here is concurrent")
	} else if *wholeCorpus {
		files, each = 1, 1
	}
	cases := must(crstest.Load(func(file string) bool { return crc32.ChecksumIEEE([]byte(file))%files == 0 }))
	set, plain, random := must(Compile(nil)), must(crstest.NewPlain(4, "")), rand.New(rand.NewPCG(1, 1))
	var evaluated, requests, failures int
	product := inspector(set, 4, &evaluated)
	for at := 0; at < len(cases); at += each {
		r := cases[at].Stages[0].Request
		for _, r := range []crstest.Request{r, crstest.Mutate(&r, random)} {
			if requests++; len(r.Body) > 10_000 && !*wholeCorpus {
				continue
			}
			if err := crstest.Differ(r, plain.Inspect, product); err != nil {
				t.Errorf("%s: %v", cases[at].Name, err)
				if failures++; failures == 8 {
					t.FailNow()
				}
			}
		}
	}
	if requests < 200 || evaluated > 40*requests {
		t.Errorf("Coraza was given %d rules for %d requests, so little was skipped", evaluated, requests)
	}

	// The comparison can fail: here the memo says of an attack that it matches nothing.
	attack, all := crstest.Ordinary(random), proof{}
	attack.Target = "/?q=%3Cscript%3E"
	for word := range all {
		all[word] = ^uint64(0)
	}
	set.memo.keep(digestOf([]byte(crstest.Host), "<script>"), &all)
	if crstest.Differ(attack, plain.Inspect, product) == nil {
		t.Error("rules were wrongly skipped, and the comparison did not tell")
	}
}

var _ = strings.Cut

func BenchmarkInspection(b *testing.B) {
	set := must(Compile(nil))
	for name, generate := range map[string]func(*rand.Rand) crstest.Request{
		"get": crstest.Ordinary, "form": crstest.Form, "json": func(r *rand.Rand) crstest.Request { return crstest.JSON(r, 1000) },
	} {
		b.Run(name, func(b *testing.B) {
			random, tuning := rand.New(rand.NewPCG(1, 1)), &Tuning{BodyLimit: 128 << 10}
			for b.Loop() {
				r, i := generate(random), Inspection{}
				if err := i.Request(set, tuning, &Request{Subject: r.Subject(), Body: r.Body}); err != nil {
					b.Fatal(err)
				}
				i.Reset()
			}
		})
	}
}
