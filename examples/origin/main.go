// Origin is the server behind examples/tenants/shop.yaml. It answers each request
// with what it received, which shows the headers that the edge adds.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"
)

func main() {
	port := flag.Int("port", 9000, "the port to listen on, at 127.0.0.1")
	flag.Parse()
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*port)))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())
	server := &http.Server{Handler: http.HandlerFunc(describe), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

func describe(w http.ResponseWriter, r *http.Request) {
	head, err := httputil.DumpRequest(r, false)
	var size int64
	if err == nil {
		size, err = io.Copy(io.Discard, r.Body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	log.Printf("%s %q for %q, with a body of %d bytes", r.Method, r.RequestURI, r.Host, size)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = fmt.Fprintf(w, "The origin received:\n\n%sand a body of %d bytes.\n", head, size)
}
