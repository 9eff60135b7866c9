package compress

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

var page = bytes.Repeat([]byte("<p>Something to say.</p>\n"), 200)

func policyOf(types ...string) *Policy {
	builder := flatbuffers.NewBuilder(0)
	settings := fb.CompressionT{Codings: []string{"zstd", "later", "br", "gzip"}, Types: types, MinSize: 1024, MaxSize: 1 << 20}
	builder.Finish(settings.Pack(builder))
	policy, _ := NewPolicy(fb.GetRootAsCompression(builder.FinishedBytes(), 0))
	return policy
}

func fields(lines string) (header message.Header) {
	for line := range strings.SplitSeq(lines, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			header = append(header, message.NewField([]byte(name), []byte(value)))
		}
	}
	return header
}

func lines(header message.Header) string {
	var all []string
	for _, f := range header {
		all = append(all, fmt.Sprintf("%s: %s", f.Name, f.Value))
	}
	return strings.Join(all, "|")
}

func responderFor(method, header string, owner Owner) (*Responder, *sink) {
	to := new(sink)
	request := &message.Request{Method: []byte(method), Version: message.HTTP11, Header: fields(header)}
	return &Responder{Responder: to, Policy: policyOf(), Request: request, Owner: owner, Quota: new(Quota)}, to
}

func send(t *testing.T, r *Responder, response *message.Response, body []byte) {
	t.Helper()
	err := r.Head(response)
	if err == nil && !response.Supplied && !r.Request.Is("HEAD") {
		err = r.Write(body)
	}
	if err := errors.Join(err, r.End(nil)); err != nil {
		t.Fatal(err)
	}
}

func html(more string) *message.Response {
	return &message.Response{Status: 200, Length: int64(len(page)), Header: fields("Content-Type: text/html|" + more)}
}

func TestChoose(t *testing.T) {
	for header, want := range map[string]Coding{
		"": Identity, "Accept-Encoding: ": Identity, "Accept-Encoding: deflate": Identity, "Accept-Encoding: gzipped": Identity,
		"Accept-Encoding: gzip, deflate, br, zstd": Zstd, "Accept-Encoding: gzip,br": Brotli, "accept-encoding: GZIP": Gzip,
		"Accept-Encoding: x-gzip": Gzip, "Accept-Encoding: *": Zstd, "Accept-Encoding: *, zstd;q=0": Brotli,
		"Accept-Encoding: gzip;q=0": Identity, "Accept-Encoding: gzip;q=0.000, *;q=0": Identity, "Accept-Encoding: gzip;q=NaN": Identity,
		"Accept-Encoding: br;q=0.5, gzip ; Q=0.8": Gzip, "Accept-Encoding: identity, gzip;q=0.9": Identity,
		"Accept-Encoding: identity;q=0, gzip;q=0.001": Gzip, "Accept-Encoding: gzip|Accept-Encoding: br": Brotli,
		"Accept-Encoding: gzip|Cache-Control: no-transform": Identity,
	} {
		if got := policyOf().Choose(&message.Request{Version: message.HTTP2, Header: fields(header)}); got != want {
			t.Errorf("%q chose %s, want %s", header, got, want)
		}
	}
}

func FuzzChoose(f *testing.F) {
	f.Add("br;q=0.5, gzip ; q=1, *;q=0")
	f.Fuzz(func(t *testing.T, value string) {
		header := message.Header{message.NewField([]byte("Accept-Encoding"), []byte(value))}
		got := policyOf().Choose(&message.Request{Version: message.HTTP11, Header: header})
		if got != Identity && !strings.Contains(value, "*") && !strings.Contains(strings.ToLower(value), got.String()) {
			t.Errorf("%q chose %s", value, got)
		}
	})
}

func TestTypes(t *testing.T) {
	own := policyOf("image/*", "*+json", eventStream)
	for name, want := range map[string][2]bool{
		"Text/HTML; charset=utf-8": {true, false}, "application/ld+json": {true, true}, "image/png": {false, true},
		"text/event-stream": {false, true}, "application/json-seq": {false, false}, "": {false, false},
	} {
		if got := [2]bool{policyOf().hasType([]byte(name)), own.hasType([]byte(name))}; got != want {
			t.Errorf("%q: %v, want %v", name, got, want)
		}
	}
}

func TestHeads(t *testing.T) {
	const gzip, text, varied = "Accept-Encoding: gzip", "Content-Type: text/html", "|Vary: Accept-Encoding"
	const encoded = varied + "|Content-Encoding: gzip"
	for name, c := range map[string]struct {
		request          string
		status           int
		length           int64
		response, want   string
		compressed, gone bool
	}{
		"whole":          {gzip, 200, 5000, text + `|ETag: "a"|Accept-Ranges: bytes|Repr-Digest: x`, text + `|ETag: W/"a"` + encoded, true, false},
		"weak":           {gzip, 404, -1, text + `|ETag: W/"a"`, text + `|ETag: W/"a"` + encoded, true, false},
		"varied":         {gzip, 200, 5000, text + "|Vary: Origin", text + "|Vary: Origin, Accept-Encoding|Content-Encoding: gzip", true, false},
		"unwanted":       {"", 200, 5000, text + `|ETag: "a"`, text + `|ETag: "a"` + varied, false, false},
		"range":          {gzip, 206, 10, text + `|ETag: "a"`, text + `|ETag: "a"` + varied, false, false},
		"small":          {gzip, 200, 1023, text, text, false, false},
		"large":          {gzip, 200, 1<<20 + 1, text, text, false, false},
		"encoded":        {gzip, 200, 5000, text + "|Content-Encoding: br", text + "|Content-Encoding: br", false, false},
		"no-transform":   {gzip, 200, 5000, text + "|Cache-Control: public, no-transform", text + "|Cache-Control: public, no-transform", false, false},
		"gRPC":           {gzip, 200, -1, "Content-Type: application/grpc+json", "Content-Type: application/grpc+json", false, false},
		"304 of ours":    {gzip + `|If-None-Match: "b", W/"a"`, 304, -1, `ETag: "a"`, `ETag: W/"a"` + varied, false, false},
		"304 of theirs":  {gzip + `|If-None-Match: "a"`, 304, -1, `ETag: "a"`, `ETag: "a"` + varied, false, false},
		"tag not known":  {gzip + `|If-None-Match: W/"a"`, 200, 5000, text + `|ETag: "a"`, text + `|ETag: W/"a"` + varied, false, true},
		"tag has change": {gzip + `|If-None-Match: W/"b"`, 200, 5000, text + `|ETag: "a"`, text + `|ETag: W/"a"` + encoded, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			r, to := responderFor("GET", c.request, alone{})
			send(t, r, &message.Response{Status: c.status, Length: c.length, Header: fields(c.response)}, page)
			status, length, want := c.status, c.length, page
			if c.gone {
				status, want = 304, nil
			}
			if c.gone || c.compressed {
				length = message.UnknownLength
			}
			if got := lines(to.head.Header); got != c.want || to.head.Status != status || to.head.Length != length {
				t.Errorf("got %d of length %d with %s", to.head.Status, to.head.Length, got)
			}
			if body, err := Decode(r.Coding, &to.body); err != nil || !bytes.Equal(body, want) || c.compressed != (r.Coding == Gzip) {
				t.Errorf("got %d bytes in %s: %v", len(body), r.Coding, err)
			}
		})
	}
}

func TestAllThatIsFlushedCanBeDecoded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		coding := rapid.SampledFrom([]Coding{Zstd, Brotli, Gzip}).Draw(t, "coding")
		r, to := responderFor("GET", "Accept-Encoding: "+coding.String(), alone{})
		err := r.Head(html(""))
		var written []byte
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 2*maxPiece), 0, 3).Draw(t, "sizes") {
			piece := bytes.Repeat(fmt.Append(nil, size), size)[:size]
			written, err = append(written, piece...), errors.Join(err, r.Write(piece), r.Flush())
			if got, _ := Decode(coding, bytes.NewReader(to.body.Bytes())); !bytes.Equal(got, written) {
				t.Fatalf("%d of %d bytes can be decoded", len(got), len(written))
			}
		}
		err = errors.Join(err, r.End(nil))
		if got, bad := Decode(coding, &to.body); err != nil || bad != nil || !bytes.Equal(got, written) || r.Quota.total != 0 {
			t.Fatalf("%d of %d bytes, %d encoders held: %v, %v", len(got), len(written), r.Quota.total, err, bad)
		}
	})
}

func TestVariants(t *testing.T) {
	owner := alone{depot.Open(depot.Options{}).Partition("shop", 0)}
	stored := func(name string) *message.Response {
		response := html("")
		response.Stored = []byte(name)
		return response
	}
	cut, _ := responderFor("GET", "Accept-Encoding: br", owner)
	if err := errors.Join(cut.Head(stored("one")), cut.Write(page[:100]), cut.Flush()); err != nil {
		t.Fatal(err)
	}
	ask := func(coding Coding, name string, supplied bool) {
		t.Helper()
		r, to := responderFor("GET", "Accept-Encoding: "+coding.String(), owner)
		response := stored(name)
		send(t, r, response, page)
		sized := to.head.Length == int64(to.body.Len())
		if body, err := Decode(coding, &to.body); err != nil || !bytes.Equal(body, page) || response.Supplied != supplied || sized != supplied {
			t.Errorf("%s of %s: supplied %t, sized %t, %d bytes: %v", coding, name, response.Supplied, sized, len(body), err)
		}
	}
	ask(Brotli, "one", false) // it does not wait for the one that is being made
	cut.Release()
	ask(Brotli, "one", false)
	ask(Brotli, "one", true)
	ask(Gzip, "one", false)
	ask(Brotli, "two", false)
}

func TestACrowdWithNoEncodersSharesOneVariant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner, quota := alone{depot.Open(depot.Options{}).Partition("shop", 0)}, new(Quota)
		for quota.take("", false) {
		}
		head := func(name string, length int64) *Responder {
			r, _ := responderFor("GET", "Accept-Encoding: br", owner)
			response := html("")
			r.Quota, response.Stored, response.Length = quota, []byte(name), length
			if err := r.Head(response); err != nil {
				t.Error(err)
			}
			return r
		}
		expect := func(name string, length int64, coding Coding, wait time.Duration) {
			began := time.Now()
			if r := head(name, length); r.Coding != coding || time.Since(began) != wait {
				t.Errorf("%s came in %s after %v, want %s after %v", name, r.Coding, time.Since(began), coding, wait)
			}
		}
		length := int64(len(page))
		maker := head("prompt", length)
		go expect("prompt", length, Brotli, 0)
		synctest.Wait()
		if err := errors.Join(maker.Write(page), maker.End(nil)); err != nil {
			t.Error(err)
		}

		maker = head("stalled", length)
		defer maker.Release()
		expect("stalled", message.UnknownLength, Identity, 0)
		expect("stalled", length, Identity, patience)
		expect("stalled", length, Identity, 0)
	})
}

type switchedOff struct{ alone }

func (switchedOff) Attempt(func() error) error { return errors.New("off") }

func TestWithNoEncoderAResponseGoesAsItIs(t *testing.T) {
	off, offTo := responderFor("GET", "Accept-Encoding: gzip", switchedOff{})
	busy, busyTo := responderFor("GET", "Accept-Encoding: gzip", alone{})
	for busy.Quota.take("", false) {
	}
	for r, to := range map[*Responder]*sink{off: offTo, busy: busyTo} {
		send(t, r, html(`ETag: "a"`), page)
		if got := lines(to.head.Header); got != `Content-Type: text/html|ETag: "a"|Vary: Accept-Encoding` || !bytes.Equal(to.body.Bytes(), page) {
			t.Errorf("got %d bytes with %s", to.body.Len(), got)
		}
	}
}

func TestTenantsCannotTakeAllEncoders(t *testing.T) {
	var quota Quota
	var got []int
	for _, tenant := range []string{"a", "b", "c"} {
		n := 0
		for quota.take(tenant, false) {
			n++
		}
		got = append(got, n)
	}
	if want := []int{maxForTenant, crowded - maxForTenant, assured}; !slices.Equal(got, want) {
		t.Errorf("they got %v, want %v", got, want)
	}
}

func TestProbeAndTaste(t *testing.T) {
	if err := errors.Join(Probe(), policyOf().Taste(), policyOf("*").Taste(), policyOf("application/grpc").Taste()); err != nil {
		t.Error(err)
	}
}
