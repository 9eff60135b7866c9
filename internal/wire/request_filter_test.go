package wire

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

var filtered = RequestRecord{
	RequestID: "ab12", TraceID: "cd34", ClientIP: "192.0.2.7", Method: "GET", Host: "a.shop.test", Path: "/api/cart", Status: 502, TotalMS: 500,
}

func TestFiltersSelect(t *testing.T) {
	for want, list := range map[bool][]TailFilters{
		true: {
			{}, {Status: "5XX"}, {Status: "404, 50x"}, {Status: "4xx-502"}, {RequestID: " AB12\r"}, {TraceID: "CD34"}, {Method: "put,get"},
			{Host: "A.Shop.Test.:443"}, {Host: "b.test,*.shop.test"}, {Path: "/api/*"}, {ClientIP: "::ffff:192.0.2.7"}, {ClientIP: "192.0.2.9/24"}, {Slower: "500ms"},
		},
		false: {
			{Status: "4xx,503-599"}, {Errors: true}, {RequestID: "ab1"}, {TraceID: "ab12"}, {Method: "POST"}, {Host: "shop.test"}, {Host: "*.a.shop.test"},
			{Host: "*.hop.test"}, {Path: "/cart"}, {ClientIP: "2001:db8::/32"}, {Slower: "501ms"}, {Status: "502", Method: "POST"},
		},
	} {
		for _, given := range list {
			if f, problem := given.Compile(); problem != nil || f.Selects(&filtered) != want {
				t.Errorf("%+v: got %v, and want it to select: %v", given, problem, want)
			}
		}
	}
}

func TestFiltersThatAreWrong(t *testing.T) {
	for parameter, list := range map[string][]TailFilters{
		"status":    {{Status: "5"}, {Status: "xxx"}, {Status: "5x2"}, {Status: "504-500"}, {Status: "500-"}, {Status: "+50"}, {Status: "5000"}},
		"host":      {{Host: "a..test"}, {Host: "http://a.test"}},
		"path":      {{Path: "api"}, {Path: "/a?b"}},
		"client_ip": {{ClientIP: "a.test"}},
		"slower":    {{Slower: "500"}, {Slower: "-1s"}},
		"":          {{Path: "/" + strings.Repeat("<", 200)}},
	} {
		for _, given := range list {
			if _, problem := given.Compile(); problem == nil || problem.Path != parameter {
				t.Errorf("%+v: got %v", given, problem)
			}
		}
	}
}

// A filter means on a worker what it did in control.
func FuzzFilters(f *testing.F) {
	f.Add("4xx,500-504", "*.shop.test", "/api/", "192.0.2.0/24", "1ms")
	f.Fuzz(func(t *testing.T, status, host, path, client, slower string) {
		filter, problem := (&TailFilters{Status: status, Host: host, Path: path, ClientIP: client, Slower: slower}).Compile()
		if problem != nil {
			return
		}
		var sent RequestFilter
		text, _ := json.Marshal(filter)
		if err := json.Unmarshal(text, &sent); err != nil || len(text) > MaxFilterBytes || sent.Selects(&filtered) != filter.Selects(&filtered) {
			t.Errorf("%+v became %s: %v", filter, text, err)
		}
	})
}

func TestNoTextOrPhaseIsPassedOver(t *testing.T) {
	r := RequestRecord{Protocol: "x"}
	for _, text := range r.Texts() {
		*text = "x"
	}
	for _, ms := range r.Phases.All() {
		*ms = 1
	}
	for _, value := range []reflect.Value{reflect.ValueOf(r), reflect.ValueOf(r.Phases)} {
		for field, v := range value.Fields() {
			if v.IsZero() && (v.Kind() == reflect.String || value.Type() == reflect.TypeFor[Phases]()) {
				t.Errorf("%s is missing", field.Name)
			}
		}
	}
}
