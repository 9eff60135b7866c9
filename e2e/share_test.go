package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func shareLimited(name, limits string) string {
	return saying(name, name) + "limits: {" + limits + "}\n"
}

// shareKeep opens connections to a host until it has so many that were served.
func shareKeep(e *edge, host string, count int) (kept []*rawConn) {
	e.t.Helper()
	testkit.Eventually(e.t, fmt.Sprintf("%s has %d connections", host, count), func() bool {
		for len(kept) < count {
			conn := rawDial(e.t, e.HTTP)
			if conn.ask(host, "/").StatusCode != http.StatusOK {
				return conn.Close() != nil
			}
			kept = append(kept, conn)
		}
		return true
	})
	return kept
}

func shareRefused(t *testing.T, conn *rawConn, host string) {
	t.Helper()
	r := conn.ask(host, "/")
	checkEdgeError(t, r, http.StatusTooManyRequests, "connection_limit_reached")
	if !r.Close || conn.rest() != "" {
		t.Error("a connection over the limit was not closed")
	}
	_ = conn.Close()
}

func TestARateLimitHoldsForTheNodeAndChangesAtOnce(t *testing.T) {
	t.Parallel()
	const rate = 5
	e := startEdge(t, saying("b", "b"), "--shard-size", "4")
	e.apply(shareLimited("a", fmt.Sprint("requests_per_second: ", rate)))
	served, began := 0, time.Now()
	for refused := 0; refused < 20; {
		conn := rawDial(t, e.HTTP) // left open, so that they spread over the workers
		r := conn.ask("a.test", "/")
		if r.StatusCode == http.StatusOK {
			served++
			continue
		}
		refused++
		checkEdgeError(t, r, http.StatusTooManyRequests, "http_request_denied")
		checkSame(t, "Retry-After", r.Header.Get("Retry-After"), "1")
	}
	if most := rate * (1 + time.Since(began).Seconds()); served < rate || float64(served) > most {
		t.Errorf("%d were served, want %d to %.1f", served, rate, most)
	}
	e.says("b.test", "b")
	e.apply(saying("a", "a"))
	for range 4 * rate {
		checkSame(t, "the answer with no limit", e.answerAt("a.test").Text, "a")
	}
}

func TestAConnectionLimitIsExact(t *testing.T) {
	t.Parallel()
	const limit = 6
	e := startEdge(t, shareLimited("a", fmt.Sprint("connections: ", limit))+saying("b", "b"), "--workers", "2")
	kept := shareKeep(e, "a.test", limit)
	shareRefused(t, rawDial(t, e.HTTP), "a.test")
	shareRefused(t, rawDialTLS(t, e.HTTPS, e.tlsConfig("a.test")), "a.test")
	response, err := e.client(true).Get("https://a.test/")
	checkEdgeError(t, readReply(t, response, err), http.StatusTooManyRequests, "connection_limit_reached")

	// One that turns to another tenant takes its count along, and cannot come back.
	checkSame(t, "the other tenant's answer", kept[0].ask("b.test", "/").Text, "b")
	shareKeep(e, "a.test", 1)
	shareRefused(t, kept[0], "a.test")

	for _, worker := range e.processes("worker") {
		killProcess(t, worker.PID)
	}
	shareKeep(e, "a.test", limit)
	shareRefused(t, rawDial(t, e.HTTP), "a.test")
}

func TestAMemoryLimitRefusesWhatWouldPassIt(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, proxying("a", origin.URL)+"limits: {memory: 1MiB}\n")
	const upload = "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1000000\r\n\r\nx"
	var held []*rawConn
	for range 6 { // of 160 KiB each
		conn := rawDial(t, e.HTTP)
		conn.send(upload)
		origin.accept(t).head()
		held = append(held, conn)
	}
	conn := rawDial(t, e.HTTP)
	conn.send(upload)
	checkEdgeError(t, conn.reply(), http.StatusTooManyRequests, "connection_limit_reached")
	for _, conn := range held {
		conn.reset()
	}
	testkit.Eventually(t, "the memory is free again", func() bool {
		conn := rawDial(t, e.HTTP)
		defer conn.Close()
		conn.send(upload)
		select {
		case reached := <-origin.Conns:
			return reached.Close() == nil
		case <-time.After(200 * time.Millisecond):
			return false
		}
	})
}

func TestHTTP2FramesThatMakeNoRequestCountAgainstTheRate(t *testing.T) {
	t.Parallel()
	e := startEdge(t, shareLimited("a", "requests_per_second: 1"), "--workers", "1")
	config := e.tlsConfig("a.test")
	config.NextProtos = []string{"h2"}
	testkit.Eventually(t, "a flood of pings has used up the rate", func() bool {
		conn := rawDialTLS(t, e.HTTPS, config)
		defer conn.Close()
		var flood strings.Builder
		flood.WriteString(http2.ClientPreface)
		framer := http2.NewFramer(&flood, conn.In)
		testkit.Check(t, framer.WriteSettings())
		for i := range 2000 {
			testkit.Check(t, framer.WritePing(false, [8]byte{byte(i / 1999)}))
		}
		conn.send(flood.String())
		for {
			frame, err := framer.ReadFrame()
			testkit.Check(t, err)
			if ping, ok := frame.(*http2.PingFrame); ok && ping.Data[0] == 1 {
				status := e.answerAt("a.test").StatusCode
				return status == http.StatusTooManyRequests
			}
		}
	})
}

// shareHello returns a ClientHello for a host.
func shareHello(t *testing.T, host string) string {
	origin := newRawOrigin(t)
	go tls.Client(dial(t, strings.TrimPrefix(origin.URL, "http://")), &tls.Config{ServerName: host}).Handshake() //nolint:errcheck // it is never answered
	conn := origin.accept(t)
	header, err := conn.In.Peek(5)
	testkit.Check(t, err)
	hello, err := conn.In.Peek(5 + int(header[3])<<8 + int(header[4]))
	testkit.Check(t, err)
	return string(hello)
}

func TestOneTenantCannotUseUpAWorkersDescriptors(t *testing.T) {
	t.Parallel()
	const limit, request = 256, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
	for name, hog := range map[string]struct {
		text   string
		secure bool
	}{
		"idle connections":   {text: "GET /own HTTP/1.1\r\nHost: a.test\r\n\r\n"},
		"slow heads":         {text: "GET /own HTTP/1.1\r\nHost: a.test\r\n\r\nGET / HT"},
		"slow bodies":        {text: "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 9\r\n\r\nx"},
		"a slow origin":      {text: request},
		"stalled handshakes": {text: shareHello(t, "a.test"), secure: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slow, quick := newRawOrigin(t), newRawOrigin(t)
			e := newEdge(t, "--workers", "1")
			e.write("a.yaml", proxying("a", slow.URL)+"routes: [{paths: /own, respond: {body: a}}, {paths: /*}]\n"+proxying("b", quick.URL))
			e.Wrapper = []string{testkit.Program(t, "prlimit"), fmt.Sprintf("--nofile=%d:%[1]d", limit)}
			e.start()
			address := map[bool]string{false: e.HTTP, true: e.HTTPS}[hog.secure]
			var neighbours []heldRequest
			for i := range 2 * limit {
				rawDial(t, address).send(hog.text)
				if i%16 == 0 { // each keeps a connection, and one to its origin
					neighbours = append(neighbours, e.holdRequest("b.test", quick))
				}
			}
			for _, request := range neighbours {
				request.complete()
			}
		})
	}
}
