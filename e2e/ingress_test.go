package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// piecemeal is a connection that cuts up its first write.
type piecemeal struct {
	net.Conn
	cut func([]byte) [][]byte
}

func (p *piecemeal) Write(data []byte) (int, error) {
	if p.cut == nil {
		return p.Conn.Write(data)
	}
	pieces, pace := p.cut(data), time.Tick(time.Millisecond) // so that they arrive apart
	p.cut = nil
	for _, piece := range pieces {
		if _, err := p.Conn.Write(piece); err != nil {
			return 0, err
		}
		<-pace
	}
	return len(data), nil
}

func inWrites(size int) func([]byte) [][]byte {
	return func(data []byte) [][]byte { return slices.Collect(slices.Chunk(data, size)) }
}

// withLength puts two bytes of length before data.
func withLength(data []byte) []byte {
	return append([]byte{byte(len(data) >> 8), byte(len(data))}, data...)
}

// inRecords makes several TLS records of one.
func inRecords(size int) func([]byte) [][]byte {
	return func(record []byte) (records [][]byte) {
		for part := range slices.Chunk(record[5:], size) {
			records = append(records, slices.Concat(record[:3], withLength(part)))
		}
		return records
	}
}

func TestIngressWaitsForPieces(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	for name, cut := range map[string]func([]byte) [][]byte{
		"two segments": inWrites(1200), "small writes": inWrites(17), "two records": inRecords(1000), "small records": inRecords(3),
	} {
		config := e.tlsConfig("A.test")
		config.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768}
		if r := newRawConn(t, tls.Client(&piecemeal{dial(t, e.HTTPS), cut}, config)).ask("a.test", "/"); r.Text != "a" {
			t.Errorf("a ClientHello in %s: %s", name, r.Status)
		}
	}
	for size, padding := range map[int]int{1: 10, 7: 10, 1400: 60_000} {
		conn := newRawConn(t, &piecemeal{dial(t, e.HTTP), inWrites(size)})
		conn.send("GET / HTTP/1.1\r\nCookie: " + strings.Repeat("c", padding) + "\r\nHost: a.test\r\n\r\n")
		if r := conn.reply(); r.Text != "a" {
			t.Errorf("a head in pieces of %d: %s", size, r.Status)
		}
	}
}

func TestIngressRefusesWhatItCannotPlace(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	const fatalAlert = "\x15\x03\x03\x00\x02\x02"
	for name, c := range map[string]struct{ address, input, want string }{
		"unknown host":     {e.HTTP, "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", "HTTP/1.1 404 "},
		"with a body":      {e.HTTP, "POST / HTTP/1.1\r\nHost: b.test\r\nContent-Length: 500000\r\n\r\n" + strings.Repeat("x", 500_000), "HTTP/1.1 404 "},
		"a path as host":   {e.HTTP, "GET / HTTP/1.1\r\nHost: ../seed\r\n\r\n", "HTTP/1.1 400 "},
		"garbage":          {e.HTTP, "\x00\xff\x01garbage", "HTTP/1.1 400 "},
		"endless head":     {e.HTTP, "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("c", 70_000), "HTTP/1.1 431 "},
		"unasked PROXY":    {e.HTTP, "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nGET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "HTTP/1.1 400 "},
		"HTTP on TLS port": {e.HTTPS, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "HTTP/1.1 400 "},
		"TLS on HTTP port": {e.HTTP, "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", "HTTP/1.1 400 "},
		"broken hello":     {e.HTTPS, "\x16\x03\x01\x00\x05\x01\x00\x00\x01x", fatalAlert},
		"endless hello":    {e.HTTPS, "\x16\x03\x01\x00\x04\x01\x00\xff\xff" + strings.Repeat("\x16\x03\x01\x00\x01x", 12_000), fatalAlert},
	} {
		conn := rawDial(t, c.address)
		if conn.send(c.input); !strings.HasPrefix(conn.rest(), c.want) {
			t.Errorf("%s: the answer does not start with %q", name, c.want)
		}
	}
	for _, name := range []string{"b.test", "127.0.0.1"} { // an address is not sent as a name
		if err := tls.Client(dial(t, e.HTTPS), e.tlsConfig(name)).Handshake(); err == nil || !strings.Contains(err.Error(), "unrecognized name") {
			t.Errorf("a handshake for %s: %v", name, err)
		}
	}
	quitter := dial(t, e.HTTP)
	conn := newRawConn(t, quitter)
	conn.send("GET / HT")
	if testkit.Check(t, quitter.CloseWrite()); conn.rest() != "" {
		t.Error("half a head was answered")
	}
	if count := e.ingressCount("handed_off"); count != 0 {
		t.Errorf("%d of these reached a worker", count)
	}
	e.says("a.test", "a")
}

// ingressUsage returns the clock ticks that the ingresses have used, and their open descriptors.
func (e *edge) ingressUsage() (ticks, descriptors int) {
	for _, p := range e.processes("ingress") {
		for _, field := range procStat(p.PID)[11:13] {
			n, _ := strconv.Atoi(field)
			ticks += n
		}
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID))
		testkit.Check(e.t, err)
		descriptors += len(open)
	}
	return ticks, descriptors
}

func TestIngressOutlastsSlowClientsWithFewDescriptors(t *testing.T) {
	t.Parallel()
	const limit = 100
	e := newEdge(t)
	e.write("a.yaml", saying("a", "a"))
	e.Wrapper = []string{testkit.Program(t, "prlimit"), fmt.Sprintf("--nofile=%d:%[1]d", limit)}
	e.start()
	before := e.wholeTree()
	_, atRest := e.ingressUsage()

	var hoard []*rawConn
	for range 4 * limit {
		conn := rawDial(t, e.HTTP)
		conn.send("GET / HT")
		hoard = append(hoard, conn)
	}
	e.startTraffic("a.test", "a").stop()
	if e.ingressCount("shed") < 2*limit {
		t.Fatal("descriptors did not run out")
	}

	silent, slowHead, slowHello := rawDial(t, e.HTTP), rawDial(t, e.HTTP), rawDial(t, e.HTTPS)
	slowHead.send("GET / HTTP/1.1\r\n")
	slowHello.send("\x16\x03\x01")
	ticks, _ := e.ingressUsage()
	if text := slowHead.rest(); !strings.HasPrefix(text, "HTTP/1.1 408 ") {
		t.Errorf("a slow head got %q", text)
	}
	if text := silent.rest() + slowHello.rest(); text != "" {
		t.Errorf("a client that asked nothing got %q", text)
	}
	// That took ten seconds, or 1000 ticks of a process that spins.
	if now, _ := e.ingressUsage(); now-ticks > 100 {
		t.Errorf("waiting cost %d ticks", now-ticks)
	}
	for _, conn := range hoard {
		conn.rest()
	}
	testkit.Eventually(t, "ingress holds nothing", func() bool { _, open := e.ingressUsage(); return open <= atRest })
	e.says("a.test", "a")
	if after := e.wholeTree(); !slices.Equal(before, after) {
		t.Errorf("the processes were %v, and are %v", before, after)
	}
}

func TestIngressRecoversWhenWorkersRunOutOfDescriptors(t *testing.T) {
	t.Parallel()
	const limit = 100
	e := startEdge(t, saying("a", "a"), "--workers", "1")
	e.says("a.test", "a")
	// A worker keeps within the limit that it starts with, so this one is lowered afterwards.
	testkit.Check(t, unix.Prlimit(e.processes("worker")[0].PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	var conns []*rawConn
	for range limit + 20 {
		conn := rawDial(t, e.HTTP)
		conn.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
		conns = append(conns, conn)
	}
	testkit.Eventually(t, "the worker has dropped an offer", func() bool { return e.ingressCount("taken_back") > 0 })
	for _, conn := range conns {
		if r := conn.reply(); r.Text != "a" {
			t.Fatalf("a client that waited got %s %q", r.Status, r.Text)
		}
		_ = conn.Close()
	}
}

// startAddressEcho returns a tenant, a.test, whose origin answers with the client's address.
func startAddressEcho(t *testing.T) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Forwarded-For"))
	}))
	t.Cleanup(origin.Close)
	return proxying("a", origin.URL)
}

// proxyV2Header has the client as both ends, and extra after the addresses.
func proxyV2Header(command, family byte, client, extra string) string {
	address := netip.MustParseAddr(client).AsSlice()
	block := slices.Concat(address, address, []byte{0, 1, 0, 2}, []byte(extra))
	return "\r\n\r\n\x00\r\nQUIT\n" + string([]byte{command, family}) + string(withLength(block))
}

// behindHeader sends a header ahead of each port's first bytes, in writes of a size, and returns both answers.
func (e *edge) behindHeader(header string, size int) (plain, secure string) {
	e.t.Helper()
	cut := func(data []byte) [][]byte {
		pieces := append([][]byte{nil}, inWrites(size)([]byte(header))...)
		pieces[len(pieces)-1] = append(pieces[len(pieces)-1], data...)
		return pieces
	}
	return newRawConn(e.t, &piecemeal{dial(e.t, e.HTTP), cut}).ask("a.test", "/").Text,
		newRawConn(e.t, tls.Client(&piecemeal{dial(e.t, e.HTTPS), cut}, e.tlsConfig("a.test"))).ask("a.test", "/").Text
}

func TestIngressReadsTheProxyProtocol(t *testing.T) {
	t.Parallel()
	e := startEdge(t, startAddressEcho(t), "--proxy-protocol")
	for header, want := range map[string]string{
		"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n":                                       "192.0.2.1",
		"PROXY TCP6 2001:db8::1 2001:db8::2 1 2\r\n":                                   "2001:db8::1",
		"PROXY UNKNOWN\r\n":                                                            "127.0.0.1",
		proxyV2Header(0x21, 0x11, "192.0.2.3", ""):                                     "192.0.2.3",
		proxyV2Header(0x20, 0x11, "192.0.2.4", ""):                                     "127.0.0.1",
		proxyV2Header(0x21, 0x21, "2001:db8::3", "\x02\x00\x06b.test\x04\x00\x01\x00"): "2001:db8::3",
	} {
		for _, size := range []int{1, 13, 1000} {
			if plain, secure := e.behindHeader(header, size); plain != want || secure != want {
				t.Errorf("%q in writes of %d: the origin saw %q and %q", header, size, plain, secure)
			}
		}
	}
	for _, header := range []string{
		"", "PROXY TCP4 192.0.2.1\r\n", "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\n", "PROXY " + strings.Repeat("x", 200),
		proxyV2Header(0x31, 0x11, "192.0.2.1", ""), proxyV2Header(0x21, 0x21, "192.0.2.1", ""),
	} {
		for _, address := range []string{e.HTTP, e.HTTPS} {
			conn, before := rawDial(t, address), e.ingressCount("malformed")
			conn.send(header + "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
			if text := conn.rest(); text != "" || e.ingressCount("malformed") != before+1 {
				t.Errorf("%q was not refused as malformed, and got %q", header, text)
			}
		}
	}
}

func TestIngressExpectsAProxyHeaderOnlyFromTrustedPeers(t *testing.T) {
	t.Parallel()
	e := startEdge(t, startAddressEcho(t), "--proxy-protocol", "--trusted-proxies", "192.0.2.0/24", "127.0.0.2")
	const header, request = "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"
	from := func(peer, input string) string {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(peer)}}).Dial("tcp", e.HTTP)
		testkit.Check(t, err)
		raw := newRawConn(t, conn)
		raw.send(input)
		return raw.rest()
	}
	e.says("a.test", "127.0.0.1")
	if text := from("127.0.0.1", header+request); !strings.HasPrefix(text, "HTTP/1.1 400 ") {
		t.Errorf("a stranger's header got %q", text)
	}
	if text := from("127.0.0.2", header+request); !strings.HasSuffix(text, "\r\n192.0.2.1") {
		t.Errorf("the proxy's header got %q", text)
	}
	if text := from("127.0.0.2", request); text != "" {
		t.Errorf("the proxy got %q with no header", text)
	}
}

func TestIngressListensOnIPv6(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("the kernel has no IPv6 loopback: %v", err)
	}
	testkit.Check(t, listener.Close())
	e := startEdge(t, startAddressEcho(t), "--http", "[::1]:0", "--https", "[::1]:0", "--admin", "[::1]:0")
	e.says("a.test", "::1")
	e.apply(saying("b", "b"))
	e.says("b.test", "b")
}
