package spec

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func date(from time.Duration) string { return noon.Add(from).Format(http.TimeFormat) }

// header reads fields that " | " separates.
func header(text string) (h message.Header) {
	for line := range strings.SplitSeq(text, " | ") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			h = append(h, message.NewField([]byte(strings.Replace(name, "CC", "Cache-Control", 1)), []byte(strings.TrimSpace(value))))
		}
	}
	return h
}

func TestTimeToLive(t *testing.T) {
	const forbidden = -1 << 40
	none := &Overrides{TTL: Unset, DefaultTTL: Unset}
	for text, want := range map[string]Seconds{
		"":                                                         0,
		"CC: max-age=60":                                           60,
		`CC: x="a, no-store", MAX-AGE="060"`:                       60,
		`CC: x="unclosed, no-store`:                                forbidden,
		"CC: max-age=60 | CC: max-age=10":                          10,
		"CC: max-age=60, s-maxage=5":                               5,
		"CC: max-age=-1 | Expires: " + date(1e12):                  0,
		"CC: max-age=99999999999999999999999":                      MaxLifetime,
		"CC: max-age=60 | Age: 20":                                 40,
		"CC: max-age=60 | Age: soon":                               60 - Forever,
		"CC: max-age=60 | Date: " + date(-30e9):                    30,
		"CC: max-age=60 | Date: " + date(30e9):                     60,
		"Expires: " + date(time.Minute):                            60,
		"Expires: 0":                                               0,
		"Last-Modified: " + date(-time.Hour):                       360,
		"Last-Modified: " + date(-1e17):                            maxHeuristic,
		"Pragma: no-cache | Last-Modified: " + date(-time.Hour):    0,
		"CC: max-age=5 | CDN-Cache-Control: max-age=60":            60,
		"CC: max-age=5 | CDN-Cache-Control: max-age=six":           5,
		"CC: max-age=5 | CDN-Cache-Control: no-store":              forbidden,
		"CDN-Cache-Control: public | Expires: " + date(time.Hour):  0,
		"CC: max-age=5 | Surrogate-Control: max-age=60":            60,
		"CC: max-age=5 | Surrogate-Control: max-age=60;another":    5,
		"CC: no-store | Surrogate-Control: max-age=60":             forbidden,
		"CC: no-store | Surrogate-Control: max-age=60;" + Device:   60,
		"CC: private | Surrogate-Control: max-age=60;" + Device:    forbidden,
		"CC: max-age=60 | Content-Type: multipart/x-mixed-replace": forbidden,
	} {
		terms := Judge(200, header(text), noon, noon.Add(900*time.Millisecond))
		got := terms.Lifetime(none) - terms.Age(noon.Add(time.Second))
		if terms.Forbidden {
			got = forbidden
		}
		if got != want {
			t.Errorf("%s: %d, want %d", text, got, want)
		}
	}
}

func TestStanding(t *testing.T) {
	terms := Judge(200, header("CC: max-age=100, stale-while-revalidate=10"), noon, noon)
	for _, c := range []struct {
		request string
		age     time.Duration
		want    Standing
	}{
		{"", 99, Fresh}, {"", 100, Graced}, {"", 110, Stale}, {"", -3600, Stale},
		{"CC: max-age=0", 0, Refused}, {"CC: max-age=10", 11, Refused}, {"CC: min-fresh=50", 51, Refused},
		{"CC: no-cache", 105, Stale}, {"CC: max-stale", 9999, Tolerated}, {"CC: max-stale=20", 130, Stale},
	} {
		var ask Ask
		ask.Read(header(c.request), true)
		if got := ask.Standing(&terms, &Overrides{TTL: Unset, DefaultTTL: Unset}, noon.Add(c.age*time.Second)); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestRanges(t *testing.T) {
	v := readValidators(header(`ETag: "a" | Last-Modified: `+date(-time.Hour)), noon)
	for text, want := range map[string]string{
		"Range: bytes=0-0": "bytes 0-0/10", "Range: BYTES=4-": "bytes 4-9/10", "Range: bytes=-3": "bytes 7-9/10",
		"Range: bytes=-30": "bytes 0-9/10", "Range: bytes=5-99999999999999999999999": "bytes 5-9/10",
		"Range: bytes=10-": "bytes */10", "Range: bytes=-0": "bytes */10",
		"Range: bytes=3-2": "", "Range: bytes=-": "", "Range: lines=1-2": "", "Range: bytes=0-1,4-5": "",
		`Range: bytes=1-1 | If-Range: "a"`: "bytes 1-1/10", `Range: bytes=1-1 | If-Range: W/"a"`: "",
		"Range: bytes=1-1 | If-Range: " + date(-time.Hour): "bytes 1-1/10", "Range: bytes=1-1 | If-Range: " + date(0): "",
	} {
		var ask Ask
		got := ""
		if ask.Read(header(text), true); ask.RangeApplies(&v) {
			span, _ := ask.Range.Within(10)
			got = string(AppendContentRange(nil, span, 10))
		}
		if got != want {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
	for value, want := range map[string]bool{"bytes 4-7/10": true, "bytes 4-7/8": true, "bytes 4-7/7": false, "bytes 4-6/10": false, "bytes 0-3/10": false, "bytes 4-7/*": false} {
		if _, _, got := (Range{Span: Span{4, 8}}).Answers(&message.Response{Header: header("Content-Range: " + value), Length: 4}); got != want {
			t.Errorf("%s answers: %v", value, got)
		}
	}
}

func TestVariants(t *testing.T) {
	for _, c := range []struct {
		vary, a, b string
		same       bool
	}{
		{"Accept-Encoding", "Accept-Encoding: gzip, deflate, br", "Accept-Encoding: br;q=1.0,GZIP;q=0.5", true},
		{"Accept-Encoding", "Accept-Encoding: identity", "", true},
		{"Accept-Encoding", "Accept-Encoding: gzip", "Accept-Encoding: gzip;q=0.0", false},
		{"Accept-Encoding", "Accept-Encoding: *", "Accept-Encoding: *, gzip;q=0", false},
		{"Accept-Encoding", "Accept-Encoding: gzip", "Accept-Encoding: gzip, dcb", false},
		{"A", "A: 1, 2", "a: 1 | A: 2", true},
		{"A", `A: "1, 2"`, `A: "1,2"`, false},
		{"A", "A:", "", false},
		{"A, B", "A: 1", "B: 1", false},
		{"Accept-Language", "Accept-Language: en, de", "Accept-Language: EN,de", true},
		{"Accept-Language", "Accept-Language: en, de", "Accept-Language: de, en", false},
	} {
		vary, _ := ReadVary(header("Vary: " + c.vary))
		if same := string(vary.Append(nil, header(c.a), "")) == string(vary.Append(nil, header(c.b), "")); same != c.same {
			t.Errorf("%+v", c)
		}
	}
}

func TestQueries(t *testing.T) {
	names := [][]byte{[]byte("a"), []byte("utm_x")}
	for query, want := range map[string][3]string{ // all, include, exclude
		"b=1&a=2&a=1":      {"a=2&a=1&b=1", "a=2&a=1", "b=1"},
		"%61=2&a=1":        {"%61=2&a=1", "%61=2&a=1", ""},
		"a[]=2&A=3&a[0]=1": {"a[]=2&A=3&a[0]=1", "a[]=2&A=3&a[0]=1", "a[]=2&A=3&a[0]=1"},
		"z=1;a=2&b":        {"z=1;a=2&b", "z=1;a=2", "z=1;a=2&b"},
		"utm_x=1;b=2":      {"utm_x=1;b=2", "utm_x=1;b=2", "utm_x=1;b=2"},
		"utm.x=1":          {"utm.x=1", "utm.x=1", "utm.x=1"},
		"":                 {},
	} {
		var q Query
		got := [3]string{string(q.Append(nil, []byte(query), nil, false)), string(q.Append(nil, []byte(query), names, true)), string(q.Append(nil, []byte(query), names, false))}
		if got != want {
			t.Errorf("%s: %q, want %q", query, got, want)
		}
	}
}

func TestUpdate(t *testing.T) {
	got := Update(header(`A: 1 | A: 2 | B: 1 | Age: 5 | ETag: "a" | Content-Encoding: br`), header(`a: 3 | ETag: "b" | Content-Encoding: gzip`))
	if want := header(`B: 1 | ETag: "a" | Content-Encoding: br | a: 3`); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s", fmt.Sprint(got))
	}
}

func FuzzFields(f *testing.F) {
	f.Add("CC: max-age=1, x=\"a,b\" | Range: bytes=1-2 | Vary: A, Accept-Encoding | Accept-Encoding: gzip;q=0 | Content-Range: bytes 1-2/3", "a=%zz&b")
	f.Fuzz(func(t *testing.T, text, query string) {
		h, o := header(text), &Overrides{TTL: Unset, DefaultTTL: Unset}
		terms := Judge(200, h, noon, noon)
		var ask Ask
		ask.Read(h, true)
		ask.Standing(&terms, o, noon)
		ask.NotModified(&terms.Validators)
		ask.Range.Answers(&message.Response{Header: h})
		if span, ok := ask.Range.Within(100); ask.Ranged && ok && (span.First < 0 || span.End > 100) {
			t.Errorf("the span %v", span)
		}
		if left := terms.Lifetime(o) - terms.Age(noon); left > MaxLifetime {
			t.Errorf("it lives for %d", left)
		}
		vary, _ := ReadVary(h)
		vary.Append(nil, h, "own")
		if key := new(Query).Append(nil, []byte(query), nil, false); len(key) != len(query) {
			t.Errorf("the key of %q is %q", query, key)
		}
	})
}
