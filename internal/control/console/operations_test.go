package console

import (
	"fmt"
	"html"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestRolloutsAndPostureOfManyTenants(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	put := func(body string, names ...string) {
		for batch := range slices.Chunk(names, wire.MaxApplyChanges) {
			request := wire.ApplyRequest{Put: make([]wire.Put, len(batch))}
			for i, name := range batch {
				text := fmt.Sprintf(`{"name": %q, "domains": ["%[1]s.test"], "origins": ["http://%s.test"]}`, name, body)
				if problems := tenant.DecodeJSON([]byte(text), &request.Put[i].Document); len(problems) > 0 {
					t.Fatal(problems)
				}
			}
			_, err := s.api.Apply(t.Context(), request)
			testkit.Check(t, err)
		}
	}
	operator, owner := "Authorization: Bearer "+operatorSecret, "Authorization: Bearer "+s.token(wire.TokenRequest{Tenant: "shop"})
	for i := range listRows + 1 {
		put(fmt.Sprint("origin", i), "shop", "rival")
	}
	older := func(page answer) string {
		return html.UnescapeString(regexp.MustCompile(`href="([^"]+)" rel="next"`).FindStringSubmatch(page.text)[1])
	}
	page := s.ask(200, livePath, nil, owner)
	s.shows(page, fmt.Sprint("shop, version ", listRows+1), "Waiting: ", "!rival", "!version 1<")
	s.shows(s.ask(200, older(page), nil, owner), "shop, version 1<", "!version 2<", `!rel="next"`)
	page = s.ask(200, older(s.ask(200, older(s.ask(200, livePath, nil, operator)), nil, operator)), nil, operator)
	s.shows(page, "shop, version 1<", "rival, version 1<", "!version 2<")
	s.ask(422, livePath+"?after=x", nil, operator)

	s.shows(s.ask(200, prefix+"posture", nil, operator), "The goal is not met", "check-single-node", "check-single-origin", "<code>", `!id="unread"`)
	s.shows(s.ask(200, prefix+"posture", nil, owner), "tenant/shop", "!rival", "!single-node")
	names := make([]string, surveyedAtOnce)
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	put("origin", names...)
	s.shows(s.ask(200, prefix+"posture", nil, operator), "check-single-node", "Check all 2,002 tenants", "!single-origin")
	s.shows(s.ask(200, prefix+"posture?all=1", nil, operator), "2,002 errors", "More findings")
}

func TestPlatformDataIsAmongTheRollouts(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{CheckData: func(wire.DataKind, []byte) (control.DataFacts, error) { return control.DataFacts{Entries: 1}, nil }})
	operator := "Authorization: Bearer " + operatorSecret
	s.shows(s.ask(200, livePath, nil, operator), "Nothing is rolling out")
	put := httptest.NewRequest(http.MethodPut, "/v1/data/geoip", strings.NewReader("a database"))
	put.Header.Set("Authorization", "Bearer "+operatorSecret)
	s.console.ServeHTTP(httptest.NewRecorder(), put)
	s.shows(s.ask(200, livePath, nil, operator), "Platform data: geoip, version 1", "Waiting: ", "!Nothing is rolling out")
}

func TestPlan(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	for query, parts := range map[string][]string{
		"layers=2&tenants=2,801&target=1+in+21952": {"of the other 2,800<", "0.128%", "1 in 784", "2 × 18", `class="line" d="M0.0`},
		"layers=50&workers=1024&shard-size=8":      {"1 in 1.77e973"},
		"workers=1&tenants=1":                      {"100%", "!No answer"},
		"layers=1000&target=1e-99999":              {"No layout"},
		"workers=many":                             {"is not a count", "No answer"},
		"shard-size=9":                             {"the number of workers, 8"},
		"layers=1e30&target=%3Cb%3E":               {"Use from 1 to 1,000", "is not a risk", "!<b>"},
	} {
		s.shows(s.ask(http.StatusOK, prefix+"plan?"+query, nil, "Authorization: Bearer "+operatorSecret), append(parts, "!NaN", "!Inf")...)
	}
}

func TestIncidentsThatAreAlikeShareARow(t *testing.T) {
	now := time.Now()
	on := func(node, tenant string, ago time.Duration) wire.Incident {
		return wire.Incident{Node: node, Tenant: tenant, Started: now.Add(-ago)}
	}
	var got []string
	for _, row := range incidentRows([]wire.Incident{
		on("a", "shop", 0), on("b", "shop", 1), on("a", "shop", 2), on("c", "blog", 3), on("a", "", 4), on("b", "", 5), on("c", "shop", time.Hour),
	}) {
		got = append(got, fmt.Sprint(row.Node, len(row.Alike)))
	}
	if want := "b1 a0 c0 a0 b0 c0"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAPlotStaysInItsBox(t *testing.T) {
	t.Parallel()
	value := rapid.OneOf(rapid.Float64Range(-1e15, 1e15), rapid.SampledFrom([]float64{0, 1, 1e-9, math.NaN(), math.Inf(1)}))
	outside := regexp.MustCompile(`NaN|Inf|[ML ]-[\d.]*[1-9]|[ML ](100[1-9]|10[1-9]\d|1[1-9]\d\d|[2-9]\d{3}|\d{5})`)
	rapid.Check(t, func(t *rapid.T) {
		p := plot{XAxis: axis{Time: true}, YAxis: axis{Log: rapid.Bool().Draw(t, "log")}}
		p.Series = []series{{Y: rapid.SliceOfN(value, 0, 200).Draw(t, "y"), Area: true}}
		for i := range p.Series[0].Y {
			p.X = append(p.X, 1.7e9+float64(10*i))
		}
		if d := p.Drawing(); d != nil {
			if outside.MatchString(d.Lines[0].Path+d.Lines[0].Fill) || len(d.YTicks) < 2 || len(d.YTicks) > mostSteps+2 || len(d.Rows) > maxPlotRows {
				t.Fatalf("%+v", d)
			}
		}
		if _, err := execute("plot", p); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAPanicInTheAPIEndsOneCall(t *testing.T) {
	client := wire.NewClientOver(inProcess{http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })})
	if _, err := client.Whoami(t.Context()); err == nil || !strings.Contains(err.Error(), "500") {
		t.Errorf("got %v", err)
	}
}
