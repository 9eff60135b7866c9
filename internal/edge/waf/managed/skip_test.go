package managed

import (
	"bytes"
	"flag"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"sync"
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
	files, each := uint32(4), 20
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
	if requests < 150 || evaluated > 40*requests {
		t.Errorf("Coraza was given %d rules for %d requests, so little was skipped", evaluated, requests)
	}

	// Values that recur in a long body are tested once, whichever of their fields a rule looks at.
	long := crstest.JSON(random, 70)
	long.Body = bytes.ReplaceAll(long.Body, []byte(`"quantity":1`), []byte(`"quantity":"<script>"`))
	if err := crstest.Differ(long, plain.Inspect, product); err != nil {
		t.Error(err)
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

// oddRules use what the Core Rule Set does not. Requests choose among them by their arguments.
const oddRules = `
SecRule ARGS:skip "@streq x" "id:1,phase:1,pass,nolog,skip:2"
SecRule ARGS:never "@rx never" "id:2,phase:1,pass,log"
SecMarker COUNTED
SecRule ARGS:skip "." "id:3,phase:1,pass,log"
SecRule ARGS:lost "@streq x" "id:4,phase:2,pass,log,skipAfter:LOST"
SecRule ARGS:allow "@streq x" "id:5,phase:1,allow:phase,log"
SecRule ARGS:allow "@streq y" "id:6,phase:1,allow:request,log"
SecRule ARGS:allow "@streq 1" "id:7,phase:1,allow,log"
SecRule ARGS:drop "@streq x" "id:8,phase:1,pass,nolog,ctl:ruleRemoveById=0-20"
SecRule ARGS:drop "@streq y" "id:9,phase:1,pass,nolog,ctl:ruleRemoveByTag=odd"
SecRule ARGS:hide "@streq x" "id:10,phase:1,pass,nolog,ctl:ruleRemoveTargetByTag=odd;REQUEST_HEADERS:host"
SecRule ARGS:hide "@streq y" "id:11,phase:1,pass,nolog,ctl:ruleRemoveTargetById=14;TX:n"
SecRule &REQUEST_HEADERS:Host "@eq 0" "id:12,phase:2,pass,log,tag:odd"
SecRule ARGS:n "@rx ^." "id:13,phase:1,pass,nolog,capture,setvar:tx.n=%{tx.0}"
SecRule TX:n "@streq x" "id:14,phase:1,pass,nolog,setvar:tx.n=y"
SecRule TX:n "@streq y" "id:15,phase:1,pass,log"
SecRule ARGS:a "@streq %{tx.n}" "id:16,phase:2,pass,log,tag:odd"
SecRule ARGS:a "!@rx ^(x)" "id:17,phase:2,pass,log,capture"
SecRule TX:1 "@streq x" "id:18,phase:2,pass,log"
SecRule ARGS "@rx ^%58$" "id:19,phase:2,pass,log,multiMatch,t:uppercase,t:urlDecode"
SecMarker LOST
SecRule ARGS:/^B/|ARGS:/^c/|!ARGS:/d$/|!ARGS:CC "@pm X k" "id:21,phase:2,pass,log"
SecRule ARGS_NAMES "@pmFromDataset names" "id:22,phase:2,pass,log,capture,chain"
SecRule TX:1 "@streq b"
SecRule ARGS:a "@rx \xff|(?i)k" "id:23,phase:2,pass,log"
SecRule ARGS:a "@streq 1" "id:24,phase:2,pass,log,setvar:tx.seen=1,chain"
SecRule ARGS:n "@streq 1"
SecRule TX:seen "@eq 1" "id:25,phase:2,pass,log"
SecRule RESPONSE_STATUS "@eq 200" "id:26,phase:3,pass,log"
`

// staleRules see what a rule that is otherwise skipped has left behind.
const staleRules = `
SecRule ARGS:a "@rx ." "id:30,phase:2,pass,log,chain"
SecRule ARGS:never "@rx ."
SecRule MATCHED_VAR "@streq x" "id:31,phase:2,pass,log"
`

func TestSkippingKeepsTheLanguage(t *testing.T) {
	if testkit.Race {
		t.Skip("nothing here is concurrent")
	}
	names, texts := strings.Fields("a a n skip lost allow drop hide Bb cd cc c"), strings.Fields("x x y 1 %2558 %FF %E2%84%AA")
	for rules, silent := range map[string]int{"SecDataset names `\nBB\nb\n`" + oddRules: 8, staleRules: 1} {
		set, plain, random := must(Compile([]byte(rules))), must(crstest.NewPlain(1, rules)), rand.New(rand.NewPCG(2, 2))
		product, fired := inspector(set, 1, new(int)), map[int]bool{}
		for range 10 * strings.Count(rules, "id:") {
			r := crstest.Request{Method: "GET", Target: "/?", Version: "HTTP/1.1", Header: [][2]string{{"Host", crstest.Host}}}
			for range 4 {
				r.Target += names[random.IntN(len(names))] + "=" + texts[random.IntN(len(texts))] + "&"
			}
			if err := crstest.Differ(r, plain.Inspect, product); err != nil {
				t.Fatal(err)
			}
			for _, id := range must(product(&r, crstest.Reflect(&r))).Rules {
				if id < 100 {
					fired[id] = true
				}
			}
		}
		if len(fired) != strings.Count(rules, "id:")-silent {
			t.Errorf("only these rules were tried: %v", fired)
		}
	}
}

func TestInspectionsShareASet(t *testing.T) {
	set := must(Compile(nil))
	set.states.Limit = 64 << 10
	var group sync.WaitGroup
	for seed := range uint64(3) {
		group.Go(func() {
			random, product := rand.New(rand.NewPCG(seed, 3)), inspector(set, 1, new(int))
			for n := range 6 {
				r, hostile := crstest.Form(random), n%2 == 1
				if hostile {
					r.Target = "/?q=%3Cscript%3E"
				}
				if got := must(product(&r, nil)); got.Blocked != hostile {
					t.Errorf("%q: got %v", r.Bytes(), got.Rules)
				}
			}
		})
	}
	group.Wait()
}

func BenchmarkInspection(b *testing.B) {
	set := must(Compile(nil))
	for name, generate := range map[string]func(*rand.Rand) crstest.Request{
		"get": crstest.Ordinary, "form": crstest.Form, "json": func(r *rand.Rand) crstest.Request { return crstest.JSON(r, 1000) },
		"long json": func(r *rand.Rand) crstest.Request { return crstest.JSON(r, 700) },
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
