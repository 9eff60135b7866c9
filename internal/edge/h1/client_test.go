package h1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// answered is all that the client side makes of a response.
type answered struct {
	Status    int
	Header    []string
	KeepAlive time.Duration
	content
}

func readAnswer(data []byte, method string, size int) (a answered, reusable bool, err error) {
	from := &trickle{data: data, size: size}
	c := &ClientConn{in: reader{source: from}}
	defer func() { reusable = c.Finish() }()
	response, err := c.ReadResponse(&message.Request{Method: []byte(method)})
	if err != nil {
		return a, false, err
	}
	body, err := readContent(&c.body, from)
	return answered{response.Status, lines(response.Header), c.KeepAlive, body}, false, err
}

func TestWhichAnswersLeaveAConnectionReusable(t *testing.T) {
	for answer, want := range map[string]bool{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi":                           true,
		"HTTP/1.1 200\nContent-Length: 2\nContent-Length: 2\n\nhi":                 true,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n":           true,
		"HTTP/1.1 304 OK\r\nTransfer-Encoding: chunked\r\n\r\n":                    true,
		"HTTP/1.0 204 OK\r\nConnection: keep-alive\r\n\r\n":                        true,
		"HTTP/1.0 204 OK\r\n\r\n":                                                  false,
		"HTTP/1.1 204 OK\r\nConnection: close, keep-alive\r\n\r\n":                 false,
		"HTTP/1.1 204 OK\r\nContent-Length: 2\r\n\r\nhi":                           false,
		"HTTP/1.1 103 OK\r\n\r\n":                                                  false,
		"HTTP/1.1 200 OK\r\n\r\nhi":                                                false,
		"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi":                           false,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\nHTTP/1.1 2": false,
	} {
		if _, reusable, err := readAnswer([]byte(answer), "GET", atOnce); reusable != want {
			t.Errorf("%q: reusable is %v (%v)", answer, reusable, err)
		}
	}
}

// FuzzResponse holds any input to two claims: how it is split does not matter, and
// net/http reads what we accept as we do.
func FuzzResponse(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: timeout=5\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n\r\nhiHTTP",
		"HTTP/1.1 200 \r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 1\r\n\r\n",
		"HTTP/1.0 404\nServer: old\n\nuntil the end",
		"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n",
		"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP",
	} {
		f.Add([]byte(seed), false, uint8(0))
		f.Add([]byte(seed), true, uint8(6))
	}
	f.Fuzz(func(t *testing.T, data []byte, head bool, size uint8) {
		method := http.MethodGet
		if head {
			method = http.MethodHead
		}
		ours, _, err := readAnswer(data, method, atOnce)
		if split, _, splitErr := readAnswer(data, method, int(size)+1); !reflect.DeepEqual(ours, split) || fmt.Sprint(err) != fmt.Sprint(splitErr) {
			t.Fatalf("whole: %+v, %v\nin pieces: %+v, %v", ours, err, split, splitErr)
		}
		if err == nil {
			compareAnswerWithNetHTTP(t, data, method, ours)
		}
	})
}

func compareAnswerWithNetHTTP(t *testing.T, data []byte, method string, ours answered) {
	source := bytes.NewReader(data)
	in := bufio.NewReader(source)
	theirs, err := http.ReadResponse(in, &http.Request{Method: method})
	var body []byte
	if err == nil {
		defer theirs.Body.Close()
		body, err = io.ReadAll(theirs.Body)
	}
	if err != nil {
		// An origin may repeat its length, and we compare the numbers rather than their text.
		if !departsFromNetHTTP(err, data) && !strings.Contains(err.Error(), "multiple Content-Length") {
			t.Fatalf("we accept %+v; net/http says %v", ours, err)
		}
		return
	}
	if left := in.Buffered() + source.Len(); ours.Status != theirs.StatusCode || ours.Text != string(body) || ours.Left != left {
		t.Fatalf("we read %+v; net/http %d, %q and %d left", ours, theirs.StatusCode, body, left)
	}
	checkFields(t, ours.Header, theirs.Header)
	checkFields(t, ours.Trailer, theirs.Trailer)
}
