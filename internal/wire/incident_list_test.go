package wire

import (
	"net/url"
	"testing"
)

func FuzzParseIncidentQuery(f *testing.F) {
	f.Add("tenant=a&node=n&state=open&open=1&limit=1&after=00000000000000ff-x")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := url.ParseQuery(text)
		if q, err := ParseIncidentQuery(values); err == nil && len(q.Page(make([]Incident, 3)).Items) > q.Size() {
			t.Errorf("%+v gives too many", q)
		}
	})
}
