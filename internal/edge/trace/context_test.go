package trace

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

const (
	ids     = "-0123456789abcdef0123456789abcdef-fedcba9876543210-"
	sampled = "00" + ids + "01"
)

// parents has what is sent on for each traceparent, or nothing for one that is invalid.
var parents = map[string]string{
	sampled:                               sampled,
	" \t" + sampled + "\t ":               sampled,
	"00" + ids + "00":                     "00" + ids + "00",
	"00" + ids + "ff":                     "00" + ids + "03",
	"cc" + ids + "01":                     sampled,
	"cc" + ids + "01-later":               sampled,
	"cc" + ids + "01.later":               "",
	"ff" + ids + "01":                     "",
	"0g" + ids + "01":                     "",
	"00" + ids + "0x":                     "",
	"00" + ids + "1":                      "",
	sampled + "-later":                    "",
	sampled + "," + sampled:               "",
	strings.ToUpper(sampled):              "",
	strings.ReplaceAll(sampled, "-", "_"): "",
	"00-00000000000000000000000000000000-fedcba9876543210-01": "",
	"00-0123456789abcdef0123456789abcdef-0000000000000000-01": "",
	"": "",
}

func written(c Context) string {
	if c == (Context{}) {
		return ""
	}
	return string(c.AppendTo(nil))
}

func TestParse(t *testing.T) {
	for text, want := range parents {
		if got := written(Parse([]byte(text))); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestARequestHasOneParent(t *testing.T) {
	for names, want := range map[string]string{"TraceParent": sampled, "trace-parent traceparents": "", "traceparent TRACEPARENT": ""} {
		var header message.Header
		for name := range strings.FieldsSeq(names) {
			header = append(header, message.NewField([]byte(name), []byte(sampled)))
		}
		if got := written(Of(header)); got != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range parents {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`(?s)^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, parts := Parse([]byte(text)), grammar.FindStringSubmatch(strings.Trim(text, " \t"))
		valid := parts != nil && parts[1] != "ff" && (parts[1] != "00" || parts[4] == "") &&
			strings.Trim(parts[2], "0") != "" && strings.Trim(parts[3], "0") != ""
		if valid != (got != Context{}) {
			t.Fatalf("%q gives %v", text, got)
		}
		if valid && (got.Trace.String() != parts[2] || got.Span.String() != parts[3] || Parse(got.AppendTo(nil)) != got) {
			t.Fatalf("%q gives %s", text, written(got))
		}
	})
}
