package managed

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/collection"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"

	"github.com/bulkhead/bulkhead/internal/edge/waf/body"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/match"
)

const (
	asForm, asJSON, asXML = "application/x-www-form-urlencoded", "application/json", "text/xml"
	asParts               = "multipart/form-data; boundary=b"
	injection             = "1' or '1'='1' -- "
)

func formPart(name, value string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

// posting returns a request with as much of text as the limit allows.
func posting(limit int, contentType, text string, more ...string) *Request {
	s := synthetic("/")
	s.Method = []byte("POST")
	for pair := range slices.Chunk(append(more, "Content-Type", contentType, "Content-Length", strconv.Itoa(len(text))), 2) {
		s.Header = append(s.Header, match.Field{Name: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return &Request{Subject: s, Body: []byte(text[:min(len(text), limit)]), Cut: len(text) > limit}
}

func inspectBody(t *testing.T, i *Inspection, tuning *Tuning, r *Request) {
	t.Helper()
	set, err := Builtin().Get()
	if err == nil {
		err = i.Request(set, tuning, r)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(i.Reset)
}

func TestBodiesGetVerdicts(t *testing.T) {
	const limit = 128 << 10
	zipped := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return out.String()
	}
	off := func(id int) []adjustment {
		return []adjustment{{ranges: [][2]int{{id, id}}, action: image.OverrideOff}}
	}
	long, open := strings.Repeat("some words ", 100), Tuning{contentTypes: []string{"*"}}
	declared := func(encoding, text string) string {
		return `<?xml version="1.0" encoding="` + encoding + `"?><a>` + text + `</a>`
	}
	wide := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	for name, c := range map[string]struct {
		contentType, text, coding string
		tuning                    Tuning
		want                      int
	}{
		"form":                {contentType: asForm, text: "a=" + injection, want: 942100},
		"json":                {contentType: asJSON, text: `{"a":["` + injection + `"]}`, want: 942100},
		"xml":                 {contentType: asXML, text: `<a>` + injection + `</a>`, want: 942100},
		"multipart":           {contentType: asParts, text: formPart("a", injection) + "--b--\r\n", want: 942100},
		"a file":              {contentType: "image/png", text: "\x89PNG\r\n\x1a\n\x00\x00=<script>", tuning: open},
		"a form as a file":    {contentType: "application/pdf", text: "a=" + injection, tuning: open, want: 942100},
		"json as a file":      {contentType: "application/pdf", text: `{"a":"` + injection + "\"}\x00", tuning: open, want: 942100},
		"lines":               {contentType: "text/csv", text: "id,name\n1,Ann\n", tuning: open},
		"in text":             {contentType: "text/plain", text: injection, tuning: open, want: 942100},
		"in a bracket":        {contentType: "text/plain", text: "[x] <script>", tuning: open, want: 941110},
		"json lines":          {contentType: "application/x-ndjson", text: "{\"a\":1}\n{\"b\":2}\n", tuning: open},
		"in json lines":       {contentType: "application/x-ndjson", text: "{}\n[\"" + injection + `"]`, tuning: open, want: 942100},
		"marked json":         {contentType: asJSON, text: byteOrderMark + "{}"},
		"in a feed":           {contentType: "application/atom+xml", text: "<a>1&#39; or 1=1 -- </a>", tuning: open, want: 942100},
		"html's tags":         {contentType: asXML, text: "<a><link>b</link></a>"},
		"divided text":        {contentType: asXML, text: "<a>&lt;scr<!---->i<![CDATA[pt>]]></a>", want: 941110},
		"latin-1":             {contentType: asXML, text: declared("ISO-8859-1", "caf\xe9")},
		"in latin-1":          {contentType: asXML, text: declared("ISO-8859-1", injection+"\xe9"), want: 942100},
		"utf-16":              {contentType: asXML, text: wide(declared("UTF-16", "b"))},
		"in utf-16":           {contentType: asXML, text: wide(declared("UTF-16", injection)), want: 942100},
		"said to be utf-16":   {contentType: asXML, text: declared("UTF-16", injection), want: 942100},
		"utf-7":               {contentType: asXML, text: declared("UTF-7", "+ADw-"), want: 200002},
		"marked utf-7":        {contentType: asXML, text: byteOrderMark + declared("UTF-7", "+ADw-"), want: 200002},
		"json as a form":      {contentType: asForm, text: `{"a":"` + injection + `"}`, tuning: open, want: 942100},
		"json as xml":         {contentType: asXML, text: `["1\u0027 or 1=1--"]`, tuning: open, want: 942100},
		"cut json":            {contentType: asJSON, text: `{"a":"` + long + `"}`, tuning: Tuning{BodyLimit: 99}},
		"in cut json":         {contentType: asJSON, text: `{"a":"` + injection + long + `"}`, tuning: Tuning{BodyLimit: 99}, want: 942100},
		"in cut cdata":        {contentType: asXML, text: `<a><![CDATA[` + injection + long + `]]></a>`, tuning: Tuning{BodyLimit: 99}, want: 942100},
		"in a cut part":       {contentType: asParts, text: formPart("a", injection+long) + "--b--\r\n", tuning: Tuning{BodyLimit: 99}, want: 942100},
		"oversize":            {contentType: asForm, text: long, tuning: Tuning{BodyLimit: 99, BlocksOversize: true}, want: oversizeRule},
		"oversize lifted":     {contentType: asForm, text: long, tuning: Tuning{BodyLimit: 99, BlocksOversize: true, overrides: off(oversizeRule)}},
		"malformed json":      {contentType: asJSON, text: `{"a":}`, want: 200002},
		"after a fault":       {contentType: asJSON, text: `{"a":1 "b":"` + injection + `"}`, tuning: Tuning{overrides: off(200002)}, want: 942100},
		"unended multipart":   {contentType: asParts, text: formPart("a", "b"), want: 200003},
		"deep json":           {contentType: asJSON, text: strings.Repeat("[", 2*limit), want: tooDeepRule},
		"deep xml":            {contentType: asXML, text: strings.Repeat("<a>", 1000), want: tooDeepRule},
		"long paths":          {contentType: asJSON, text: `{"` + strings.Repeat("k", 60_000) + `":[` + strings.Repeat("1,", 100) + `1]}`, want: tooManyRule},
		"many fields":         {contentType: asForm, text: strings.Repeat("a&", limit/bytesPerField) + "b=" + injection, want: tooManyRule},
		"endless parts":       {contentType: asParts, text: strings.Repeat(formPart("a", "b"), minFields), want: tooManyRule},
		"a long list":         {contentType: asJSON, text: "[" + strings.Repeat("[1.5,2.5],", 3000) + "[]]"},
		"many parts":          {contentType: asParts, text: strings.Repeat("--b\r\n\r\n\r\n", minFields), want: tooManyRule},
		"many part headers":   {contentType: asParts, text: "--b\r\n" + strings.Repeat("A: b\r\n", 100), want: tooManyRule},
		"many attributes":     {contentType: asXML, text: "<a " + strings.Repeat("b ", 5000) + ">", want: tooManyRule},
		"entity":              {contentType: asXML, text: `<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>`, want: entityRule},
		"gzip":                {contentType: asForm, coding: "gzip", text: zipped("a=b"), tuning: Tuning{overrides: off(920450)}},
		"in gzip":             {contentType: asForm, coding: "gzip", text: zipped("a=" + injection), tuning: Tuning{overrides: off(920450)}, want: 942100},
		"gzip over the limit": {contentType: asForm, coding: "gzip", text: zipped(long), tuning: Tuning{BodyLimit: 999, BlocksOversize: true, overrides: off(920450)}, want: oversizeRule},
		"unknown coding":      {contentType: asForm, coding: "br", text: "a=b", tuning: Tuning{overrides: off(920450)}, want: encodingRule},
	} {
		t.Run(name, func(t *testing.T) {
			var i Inspection
			var header []string
			if c.tuning.BodyLimit = cmp.Or(c.tuning.BodyLimit, limit); c.coding != "" {
				header = []string{"Content-Encoding", c.coding}
			}
			inspectBody(t, &i, &c.tuning, posting(c.tuning.BodyLimit, c.contentType, c.text, header...))
			if i.Blocked != (c.want != 0) || i.Blocked && !slices.Contains(i.Rules, c.want) {
				t.Errorf("blocked: %v, by %v; want %d", i.Blocked, i.Rules, c.want)
			}
		})
	}
}

func TestABodyCutAnywhereIsNotMalformed(t *testing.T) {
	for contentType, text := range map[string]string{
		asJSON:  `{"é\u00e9": [1.5e3, true, null, {"b": "x\\y\"z\ud83d\ude00"}], "c": {} } `,
		asXML:   `<?xml version="1.0"?><!DOCTYPE a><a b="é&amp;" c='d'><!-- e --><f/>é&#233;<![CDATA[g]]></a >`,
		asParts: formPart("a", "b") + "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.txt\"\r\nContent-Type: text/plain\r\n\r\nx\r\n--b--\r\n",
	} {
		for limit := 1; limit < len(text); limit++ {
			i := Inspection{tuning: &Tuning{BodyLimit: limit}, request: posting(limit, contentType, text), tx: bareEngine.NewTransaction()}
			v := i.state().Variables()
			i.tx.AddRequestHeader("Content-Type", contentType)
			assign(v.RequestBodyProcessor(), map[string]string{asJSON: "JSON", asXML: "XML", asParts: "MULTIPART"}[contentType])
			if _ = i.feedBody(); v.RequestBodyError().Get() == "1" || v.MultipartStrictError().Get() == "1" || i.tx.IsInterrupted() {
				t.Errorf("%q: %s %v", text[:limit], v.RequestBodyErrorMsg().Get(), i.Rules)
			}
			i.Reset()
		}
	}
}

func TestWorkIsPausedAndBounded(t *testing.T) {
	tuning, text := &Tuning{BodyLimit: 128 << 10}, strings.Repeat("a="+injection+"&", 500)
	var spent Inspection
	spent.spent = baseBudget + budgetPerByte*tuning.BodyLimit - 1_000_000
	inspectBody(t, &spent, tuning, posting(tuning.BodyLimit, asForm, text))
	if !spent.Blocked || spent.Matches[0].Rule != budgetRule || spent.Matches[0].Lift != "body_limit: 1232KiB" {
		t.Errorf("over the budget: %+v", spent.Verdict)
	}
	var left Inspection
	r := posting(tuning.BodyLimit, asForm, text)
	r.Pause = left.Abandon
	if inspectBody(t, &left, tuning, r); !left.stopped || slices.Contains(left.Rules, verdictRule) {
		t.Errorf("the inspection went on to %v", left.Rules)
	}
}

var bareEngine, _ = coraza.NewWAF(coraza.NewWAFConfig().WithRequestBodyAccess())

// FuzzBodiesGiveCorazasFields also cuts each text, which must do no harm.
func FuzzBodiesGiveCorazasFields(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,{"b":null,"":"\u00e9\n"},[],[[true]]],"a.0":-1e3}`, `"x"`, `null`, `[1,]`, `{"a":1,}`, ` 12 `, `{"a":1}x`, "[\"\x01\"]",
		"b&B", "a=1&&b=%41+%zz%4&=c&d", `<a b="c" d=e f>g<br>&nbsp;&x;<![CDATA[ h ]]></a>`, "<a><b></a>", "</a>", "<a b='", formPart("a", "b") + "--b--",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for format, parse := range map[string]func(*body.Parser) error{"json": (*body.Parser).JSON, "xml": (*body.Parser).XML, "urlencoded": (*body.Parser).Form} {
			var got, want []string
			names, folded := map[string]bool{}, map[string]bool{}
			p := body.Parser{Text: text, Room: 1000, Step: func(int) {}, Field: func(name, value string) {
				got, names[name], folded[strings.ToLower(name)] = append(got, fmt.Sprintf("%q=%q", name, value)), true, true
			}}
			cut, parts := p, p
			err := parse(&p)
			tx := bareEngine.NewTransaction()
			v := tx.(plugintypes.TransactionState).Variables()
			processor, _ := corazaProcessor(format)
			theirs := processor.ProcessRequest(strings.NewReader(text), v, plugintypes.BodyProcessorOptions{RequestBodyRecursionLimit: body.MaxDepth})
			for _, from := range []collection.Map{v.ArgsPost(), v.RequestXML()} {
				for _, m := range from.FindAll() {
					want = append(want, fmt.Sprintf("%q=%q", m.Key(), m.Value()))
				}
			}
			_ = tx.Close()
			if len(folded) < len(names) { // Coraza keeps only one of a form's names that differ in case
				want = got
			}
			slices.Sort(got)
			slices.Sort(want)
			if err == body.ErrMalformed && theirs == nil || err == nil && (theirs == nil && !slices.Equal(got, want) || theirs != nil && !strings.Contains(theirs.Error(), "budget") && !strings.Contains(theirs.Error(), "end element")) { //nolint:errorlint // it is never wrapped
				t.Errorf("%s: got %v, %v; Coraza has %v, %v", format, got, err, want, theirs)
			}
			cut.Cut, parts.Cut = true, true
			_, _ = parse(&cut), parts.Parts("b")
			parts.Text, parts.Joins = text, true
			parts.DecodeXML()
			_ = parts.XML()
		}
	})
}

func TestOnlyLongValuesLoseEscapes(t *testing.T) {
	short := strings.Repeat("'", 1400)
	if text, _ := fewerEscapes(short); text != short {
		t.Errorf("got %q", text)
	}
	padding := strings.Repeat("a", maxRescanned)
	if text, _ := fewerEscapes(padding + `\' \\' ''' "" '"`); text[len(padding):] != `qq \\' qq' qq '"` {
		t.Errorf("got %q", text[len(padding):])
	}
	var i Inspection
	inspectBody(t, &i, &Tuning{BodyLimit: 128 << 10}, posting(128<<10, asForm, "a="+strings.Repeat(`x''\'`, 2000)+injection))
	if !slices.Contains(i.Rules, 942100) {
		t.Errorf("an injection after many escapes matched only %v", i.Rules)
	}
}
