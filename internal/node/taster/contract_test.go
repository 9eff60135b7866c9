package taster

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// holds reports whether got, as JSON, is want with perhaps more fields.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name := range want {
			ok = ok && holds(fields[name], want[name])
		}
		return ok
	case []any:
		items, ok := got.([]any)
		ok = ok && len(items) == len(want)
		for i := range want {
			ok = ok && holds(items[i], want[i])
		}
		return ok
	}
	return reflect.DeepEqual(got, want)
}

func TestGoldenImagesAreReadAndServed(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../../image/testdata/*.json")
	if len(paths) < image.Format {
		t.Fatalf("there are %d formats, and these golden images: %v", image.Format, paths)
	}
	for _, path := range paths {
		var golden struct {
			Image   []byte
			Content any
			// Answers has the statuses of further URLs.
			Answers map[string]int
		}
		text, err := os.ReadFile(path)
		testkit.Check(t, err)
		testkit.Check(t, json.Unmarshal(text, &golden))
		img := open(t, golden.Image)
		var content any
		text, err = json.Marshal(img.UnPack())
		testkit.Check(t, err)
		if testkit.Check(t, json.Unmarshal(text, &content)); !holds(content, golden.Content) {
			t.Errorf("%s now reads %s", path, text)
		}

		tasting := inProcess(t)
		testkit.Check(t, tasting.taste(golden.Image, true))
		testkit.Check(t, tasting.replace(img, false, loading))
		answers := map[string]int{
			"https://golden.test/api/x": 200, "http://a.golden.test/ping": 201, "http://golden.test/account": 307,
			"https://golden.test/account": 200, "http://plain.test/ping": 410, "http://golden.test/other": 404,
		}
		maps.Copy(answers, golden.Answers)
		for url, want := range answers {
			scheme, rest, _ := strings.Cut(url, "://")
			host, target, _ := strings.Cut(rest, "/")
			if err := tasting.customer.get([]byte(host), []byte("/"+target), scheme == "https"); err != nil || tasting.customer.answer.status != want {
				t.Errorf("%s: %s got %d, %v", path, url, tasting.customer.answer.status, err)
			}
		}
	}
}

func TestEveryRouteIsServedAndNoOriginIsDialled(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer listener.Close()
	d := document("a", "")
	d.Domains = append(d.Domains, tenant.Domain{Host: "*.b.test"}, tenant.Domain{Host: "2001:db8::1"})
	d.Origins = append(d.Origins, tenant.Origin{URL: "http://" + listener.Addr().String()})
	d.Routes = []tenant.Route{
		{Paths: []string{"/ü/%3F/*"}, Respond: &tenant.Respond{Status: 503}},
		{Paths: []string{"/own"}, Domains: []string{"*.b.test", "2001:db8::1"}, Protocols: []string{"https"}, Respond: &tenant.Respond{Status: 302}},
	}
	tasting := inProcess(t) // it has no resolver to ask
	testkit.Check(t, tasting.taste(imageOf(t, d), false))
	counters := tasting.customer.counters
	var got [6]uint64
	for class := range got {
		got[class] = counters.Responses[class].Load()
	}
	if dialled := counters.Events[board.OriginConnections].Load(); got != [6]uint64{2: 3 + 3 + 1, 3: 2 * 2, 5: 3} || dialled > 0 {
		t.Errorf("the responses by class are %v, with %d connections", got, dialled)
	}
}

func TestAKeyThatCannotBeParsedIsRefused(t *testing.T) {
	t.Parallel()
	d := document("a", "")
	pair := testkit.NewAuthority(t).Issue(t, "z.test")
	d.Domains = append(d.Domains, tenant.Domain{Host: "z.test", Cert: pair.Cert, Key: pair.Key})
	spoilt := open(t, imageOf(t, d)).UnPack()
	spoilt.KeyPairs[0].Key = []byte("none")
	if err := inProcess(t).taste(image.Encode(spoilt), false); err == nil || !strings.Contains(err.Error(), "the certificate of z.test") {
		t.Errorf("got %v", err)
	}
}

// tasteFile requires that each tenant in text which `check` accepts passes its
// tasting, and counts them. Faults are left out: they are meant to fail it.
func tasteFile(t *testing.T, tasting *tasting, folder string, text []byte) (accepted int) {
	path := filepath.Join(folder, "a.yaml")
	testkit.Check(t, os.WriteFile(path, text, 0o600))
	templates := map[string]*tenant.Document{}
	for _, parsed := range tenant.ReadFile(path).Documents {
		d := parsed.Document.Inherit(templates[parsed.Document.From])
		if translate.Check(d) != nil {
			continue
		}
		if d.Fault = ""; d.Template != "" {
			templates[d.Template] = d
			continue
		}
		data, err := translate.Image(d, translate.Inputs{Version: 1, Restricted: d.Limits != nil})
		if err == nil {
			err = tasting.taste(data, false)
		}
		if accepted++; err != nil {
			t.Fatalf("%v, for\n%s", err, text)
		}
	}
	return accepted
}

// mayNameAFile keeps the fuzzer from reading files that are not the test's.
var mayNameAFile = regexp.MustCompile(`cert|key|\bca\b|\\[xuU]|\x00`)

func FuzzWhatCheckAcceptsPassesItsTasting(f *testing.F) {
	paths, err := tenant.Files([]string{"../../translate/testdata", "../../tenant/testdata/good", "../../../examples/tenants"})
	testkit.Check(f, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testkit.Check(f, err)
		f.Add(text)
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		f.Add([]byte(randomFile(random, "")))
	}
	tasting, folder := inProcess(f), f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		if !mayNameAFile.Match(text) {
			tasteFile(t, tasting, folder, text)
		}
	})
}

// randomFile returns a tenant of awkward parts, most of which are valid. pem may
// name a file with a pair for *.a.test.
func randomFile(random *rand.Rand, pem string) string {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	some := func(item func() string) string {
		items := []string{item()}
		for random.IntN(2) == 0 {
			items = append(items, item())
		}
		return strings.Join(items, ", ")
	}
	secured := func(fields string) string {
		if pem == "" {
			return ""
		}
		return one("", strings.ReplaceAll(fields, "PEM", pem))
	}
	path := func() string {
		segments := some(func() string {
			return one("a", "B", "ü", "%2e", "..", "%25", "%2F", "%00", "%ff", "a;b", "%3F", "%23", "a b", "%5C", strings.Repeat("é", 300))
		})
		return "'/" + strings.ReplaceAll(segments, ", ", "/") + one("", "/", "/*") + "'"
	}
	origin := func() string {
		return "{url: " + one("'http://o.invalid'", "'h2c://[::1]:81'", "'https://10.0.0.7'"+secured(", ca: PEM, client_cert: PEM")) +
			one("", ", priority: 5", ", weight: 1000", ", host_header: 'h.test:1'") + "}"
	}
	route := func() string {
		return "{paths: [" + some(path) + "]" + one("", "", ", domains: '*.a.test'", ", protocols: http", ", protocols: https") +
			one("", ", https_redirect: true", ", max_body: 1") + one("", ", origin_path: /v2/", ", origin_path: '/ü%2F'", ", respond: {}",
			", respond: {status: 204}", ", respond: {status: 304}", ", respond: {status: 599, body: b, headers: {X-Request-Id: a}}") + "}"
	}
	return fmt.Sprintf("domains: [{host: '*.a.test'%s}%s]\norigin_groups: {g: {origins: [%s]%s}}\nroutes: [%s]\n%s",
		secured(", cert: PEM"), one("", ", münchen.test", ", '[2001:db8::1]'", ", 192.0.2.1", ", B.a.test."),
		some(origin), one("", ", probe: {}", ", affinity: true", ", retries: 0, timeout: 1ms, connect_timeout: 1ms, idle_timeout: 1ms"),
		some(route), one("", "limits: {egress: ['::ffff:10.0.0.0/104', 10.0.0.7]}", "limits: {connections: 1}"))
}

func TestWhatCheckAcceptsPassesItsTasting(t *testing.T) {
	t.Parallel()
	folder, pair := t.TempDir(), testkit.NewAuthority(t).Issue(t, "*.a.test")
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "pair.pem"), []byte(pair.Cert+pair.Key), 0o600))
	const files = 1000
	tasting, random, accepted := inProcess(t), rand.New(rand.NewPCG(1, 1)), 0
	for range files {
		accepted += tasteFile(t, tasting, folder, []byte(randomFile(random, "pair.pem")))
	}
	if accepted < files/5 {
		t.Errorf("only %d of %d files were accepted", accepted, files)
	}
}
