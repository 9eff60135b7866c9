package cache

import (
	"errors"
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
)

func TestALoanSendsOnlyFromItsClientsNextByte(t *testing.T) {
	t.Parallel()
	const body = "0123456789"
	for _, c := range []struct {
		name     string
		from, to int64
		want     string
	}{
		{"a fetch that is behind", 0, 10, "456789"},
		{"one that is level", 4, 10, "456789"},
		{"one that has gone past", 5, 10, ""},
		{"one that ends before", 0, 3, ""},
		{"one that ends on the way", 0, 6, "45"},
	} {
		v := new(visit)
		l := &loan{to: v, span: spec.Span{First: 4, End: 10}, last: true}
		err := l.write([]byte(body[c.from:c.to]), c.from)
		if err == nil {
			err = l.end(c.to, nil)
		}
		if err != nil && !errors.Is(err, errEnough) || v.text() != c.want || l.span.First != 4+int64(len(c.want)) {
			t.Errorf("%s: sent %q, up to byte %d, with error %v; want %q", c.name, v.text(), l.span.First, err, c.want)
		}
	}
}
