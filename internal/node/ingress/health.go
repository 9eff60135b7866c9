package ingress

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// serveHealth answers a load balancer's checks. Ingress does that, so the answer
// comes from the serving path and not from a process that serving can do without.
func serveHealth(child *node.Child) error {
	if child.Health.Flag == "" {
		return nil
	}
	// The descriptor itself stays open, for the next supervisor.
	listener, err := net.FileListener(healthFile())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case child.Board.Steering.Drained.Load():
			http.Error(w, "drained", http.StatusServiceUnavailable)
		case child.Board.Ready() && child.Board.Serves(board.Now()):
			_, _ = io.WriteString(w, "ready\n")
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{
		Handler: mux, ReadTimeout: time.Second, WriteTimeout: time.Second, MaxHeaderBytes: 8 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				health.open.Add(1)
			case http.StateClosed:
				health.open.Done()
			}
		},
	}
	server.SetKeepAlivesEnabled(false)
	health.listener = listener
	health.open.Go(func() { _ = server.Serve(netutil.LimitListener(listener, healthConnections)) })
	return nil
}

// health is the process's one server of checks.
var health struct {
	listener net.Listener
	open     sync.WaitGroup
}

// leaveHealth leaves new checks to other processes, and answers those already
// accepted. On a node that is stopping, they are answered to the last.
func leaveHealth(child *node.Child) {
	if health.listener != nil && !child.Board.Draining.Load() {
		_ = health.listener.Close()
		health.open.Wait()
	}
}

// healthConnections is how many checks are served at once.
const healthConnections = spareDescriptors / 2

var healthFile = sync.OnceValue(func() *os.File { return os.NewFile(node.HealthFD, "health") })
