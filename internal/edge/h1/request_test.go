package h1

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// trickle is a source that yields at most size bytes at a time, and pauses before each.
type trickle struct {
	data  []byte
	size  int
	ready bool
}

func (s *trickle) Read(p []byte) (int, error) {
	switch {
	case !s.ready:
		return 0, sock.ErrWouldBlock
	case len(s.data) == 0:
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.size)], s.data)
	s.data, s.ready = s.data[n:], false
	return n, nil
}

func (s *trickle) AwaitRead() error {
	s.ready = true
	return nil
}

// atOnce is a size that splits nothing.
const atOnce = 1 << 30

// content is a body, read to its end.
type content struct {
	Text    string
	Trailer []string
	// Left is how much input follows it.
	Left int
}

func lines(header message.Header) (all []string) {
	for _, field := range header {
		all = append(all, fmt.Sprintf("%s: %s", field.Name, field.Value))
	}
	return all
}

func readContent(b *body, from *trickle) (content, error) {
	var text strings.Builder
	for {
		piece, err := b.Next(true)
		if errors.Is(err, io.EOF) {
			return content{text.String(), lines(b.Trailer()), len(b.in.unread()) + len(from.data)}, nil
		} else if err != nil {
			return content{}, err
		}
		text.Write(piece)
	}
}

// received is all that the server makes of a request.
type received struct {
	Method, Target, Host string
	Length               int64
	Header               []string
	content
}

func receive(data []byte, size int) (received, error) {
	from := &trickle{data: data, size: size}
	c := &ServerConn{stream: sock.Stream{Conn: new(sock.Conn)}, in: reader{source: from}} // the Conn only holds deadlines
	defer c.in.release()
	end, failure := c.awaitHead()
	if end == 0 && failure == nil {
		return received{}, io.ErrUnexpectedEOF
	}
	x := newExchange(c)
	defer x.release()
	if failure == nil {
		failure = x.parse(c.in.take(end))
	}
	if failure != nil {
		return received{}, failure
	}
	c.in.pinned = true
	body, err := readContent(&x.body.body, from)
	r := &x.request // read last, as the head must outlast the body
	return received{string(r.Method), string(r.Target), string(r.Host), r.Length, lines(r.Header), body}, err
}

const chunkedHead = "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"

var requestSeeds = []string{
	"GET /a//b?c=1;d HTTP/1.1\r\nHost: a.test\r\nAccept:  */* \r\nx: 1\r\nX: 2\r\n\r\nGET",
	"\r\nOPTIONS * HTTP/1.1\r\nhOST:[::1]:80\r\n\r\n",
	"GET HTTP://A.test:1?q HTTP/1.1\r\nHost: b.test\r\n\r\n",
	"GET /%zz HTTP/1.0\r\nConnection: keep-alive, x\r\nX: 1\r\n\r\n",
	"PUT / HTTP/1.1\r\nContent-Length: 02\r\nExpect: 100-continue\r\nHost: a.test\r\n\r\nupGET",
	"GET / HTTP/1.1\r\nHost: a.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\nTE: trailers\r\n\r\n",
	"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	"POST / HTTP/1.1\r\nHost: a.test\r\nTrailer: Content-Length\r\nTransfer-Encoding: CHUNKED\r\n\r\n0\r\n\r\n",
	chunkedHead + "2\r\nup\r\n0\r\n\r\nGET",
}

// departsFromNetHTTP reports whether net/http refused a request for one of the
// reasons that we deliberately do not share.
func departsFromNetHTTP(err error, data []byte) bool {
	var escape url.EscapeError
	text := err.Error()
	// A stray % is the origin's to judge.
	return errors.As(err, &escape) ||
		// Such a trailer field is dropped if it comes, so announcing it does no harm.
		strings.Contains(text, "bad trailer key") ||
		// RFC 9112 has readers accept space before a chunk extension.
		(bytes.Contains(data, []byte(" ;")) || bytes.Contains(data, []byte("\t;"))) && strings.Contains(text, "chunk length") ||
		// Our limits on chunk lines, extensions and trailers are wider than its 4 KiB buffer.
		len(data) > 4<<10 && (strings.Contains(text, "too long") || strings.Contains(text, "non-data") || strings.Contains(text, "long trailer"))
}

// checkRequest holds any input to three claims: how it is split does not matter,
// ingress finds the host that the server does, and net/http reads what we accept as we do.
func checkRequest(t *testing.T, data []byte, size int) {
	ours, err := receive(data, atOnce)
	if split, splitErr := receive(data, size); !reflect.DeepEqual(ours, split) || fmt.Sprint(err) != fmt.Sprint(splitErr) {
		t.Fatalf("whole: %+v, %v\nin pieces of %d: %+v, %v", ours, err, size, split, splitErr)
	}
	host, failure := PeekHost(data)
	if err != nil {
		return
	}
	if failure != nil || host == nil || string(host) != ours.Host {
		t.Fatalf("PeekHost found %q, %v; the server %q", host, failure, ours.Host)
	}
	for end := 0; end < len(data); end += max(size, len(data)/64) {
		if early, failure := PeekHost(data[:end]); failure != nil || early != nil && !bytes.Equal(early, host) {
			t.Fatalf("PeekHost found %q, %v in the first %d bytes, and %q in all", early, failure, end, host)
		}
	}
	if _, valid := message.AppendHost(nil, host); valid || len(host) == 0 && !strings.Contains(string(data), "://") {
		compareWithNetHTTP(t, data[blankLines(data):], ours) // any other host is refused by the pipeline
	}
}

func compareWithNetHTTP(t *testing.T, data []byte, ours received) {
	source := bytes.NewReader(data)
	in := bufio.NewReader(source)
	theirs, err := http.ReadRequest(in)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(theirs.Body)
	}
	if err != nil {
		if !departsFromNetHTTP(err, data) {
			t.Fatalf("we accept %+v; net/http says %v", ours, err)
		}
		return
	}
	target := theirs.RequestURI
	if theirs.URL.IsAbs() {
		target = "/" + strings.TrimPrefix(target[len(theirs.URL.Scheme+"://"+theirs.Host):], "/")
	}
	want := received{theirs.Method, target, theirs.Host, theirs.ContentLength, ours.Header, content{string(body), ours.Trailer, in.Buffered() + source.Len()}}
	if !reflect.DeepEqual(ours, want) {
		t.Fatalf("we read %+v\nnet/http %+v", ours, want)
	}
	checkFields(t, ours.Header, theirs.Header)
	checkFields(t, ours.Trailer, theirs.Trailer)
}

// checkFields fails the test if we found a field that net/http did not.
func checkFields(t *testing.T, ours []string, theirs http.Header) {
	for _, line := range ours {
		name, value, _ := strings.Cut(line, ": ")
		// net/http takes Trailer out of the header.
		if !slices.Contains(theirs.Values(name), value) && !strings.EqualFold(name, "Trailer") {
			t.Fatalf("we found %q; net/http %q", line, theirs)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range requestSeeds {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) { checkRequest(t, data, int(size)+1) })
}

func FuzzChunks(f *testing.F) {
	for _, seed := range []string{
		"0\r\n\r\n", "A;x=\"y\"\r\n0123456789\r\n01\r\n\n\r\n0;z\r\nX-Sum: 1\r\nHost: b\r\n\r\nGET", "1 ;x\r\na\r\n0\r\n\r\n",
		"1\na\r\n0\r\n\r\n", "1\r\nab\r\n", "ffffffffffffffff\r\n", "0\r\n\n",
	} {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, chunks []byte, size uint8) {
		checkRequest(t, append([]byte(chunkedHead), chunks...), int(size)+1)
	})
}

func TestLimitsAreExactHoweverInputIsSplit(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nHost: a.test\r\n"
	// pad fills the gap between start and end, to make size bytes.
	pad := func(start, end string, size int) string {
		return start + strings.Repeat("x", size-len(start)-len(end)) + end
	}
	for name, c := range map[string]struct {
		limit, status int
		request       func(n int) string
	}{
		"head":       {message.MaxHead, 431, func(n int) string { return pad(get+"X: ", "\r\n\r\n", n) }},
		"target":     {message.MaxTarget, 414, func(n int) string { return "GET " + pad("/", "", n) + " HTTP/1.0\r\n\r\n" }},
		"fields":     {message.MaxFields, 431, func(n int) string { return get + strings.Repeat("X: y\r\n", n-1) + "\r\n" }},
		"options":    {maxOptions, 400, func(n int) string { return get + "Connection: " + strings.Repeat("x,", n) + "\r\n\r\n" }},
		"chunk line": {maxChunkLine, 400, func(n int) string { return chunkedHead + pad("0;", "\r\n", n) + "\r\n" }},
		"trailer":    {maxTrailer, 431, func(n int) string { return chunkedHead + "0\r\n" + pad("X: ", "\r\n\r\n", n) }},
		"extensions": {message.MaxHead >> 10, 400, func(n int) string {
			return chunkedHead + strings.Repeat("1"+pad(";", "", 1<<10+1)+"\r\na\r\n", n) + "0\r\n\r\n"
		}},
	} {
		for _, size := range []int{1, 1000, atOnce} {
			if _, err := receive([]byte(c.request(c.limit)), size); err != nil {
				t.Errorf("%s at its limit, in pieces of %d: %v", name, size, err)
			}
			_, err := receive([]byte(c.request(c.limit+1)), size)
			if failure, ok := errors.AsType[*message.Failure](err); !ok || failure.Cause.Status() != c.status {
				t.Errorf("%s past its limit, in pieces of %d: got %v, want %d", name, size, err, c.status)
			}
		}
	}
}

// idleWatch is a source that notes whether its connection was idle at the last read.
type idleWatch struct {
	trickle
	conn *ServerConn
	idle bool
}

func (w *idleWatch) Read(p []byte) (int, error) {
	w.idle = w.conn.idle
	return w.trickle.Read(p)
}

func TestOneEmptyLineLeavesAConnectionIdle(t *testing.T) {
	for input, want := range map[string]bool{"": true, "\r\n": true, "\r\n\r\n": false, "\r\nG": false} {
		c := &ServerConn{stream: sock.Stream{Conn: new(sock.Conn)}}
		watch := &idleWatch{trickle: trickle{data: []byte(input), size: 1}, conn: c}
		c.in.source = watch
		if end, failure := c.awaitHead(); end != 0 || failure != nil || watch.idle != want {
			t.Errorf("after %q: head of %d, %v, idle %v", input, end, failure, watch.idle)
		}
	}
}
