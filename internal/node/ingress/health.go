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
		if child.Board.Ready() {
			_, _ = io.WriteString(w, "ready\n")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{
		Handler: mux, ReadTimeout: time.Second, WriteTimeout: time.Second, MaxHeaderBytes: 8 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(netutil.LimitListener(listener, healthConnections)) }() // ends with the process
	return nil
}

// healthConnections is how many checks are served at once.
const healthConnections = spareDescriptors / 2

var healthFile = sync.OnceValue(func() *os.File { return os.NewFile(node.HealthFD, "health") })
