package cli

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// outcome is what a command did.
type outcome struct {
	t        *testing.T
	out, err string
}

// invoke runs a command, and checks its exit status.
func invoke(t *testing.T, status int, args ...string) outcome {
	t.Helper()
	var out, err strings.Builder
	if got := Main(args, &out, &err); got != status {
		t.Fatalf("%q: exit status %d, want %d\n%s%s", args, got, status, &out, &err)
	}
	return outcome{t, out.String(), err.String()}
}

func (o outcome) prints(texts ...string) outcome { o.t.Helper(); return o.holds(o.out, texts) }
func (o outcome) warns(texts ...string) outcome  { o.t.Helper(); return o.holds(o.err, texts) }

func (o outcome) holds(stream string, texts []string) outcome {
	o.t.Helper()
	for _, text := range texts {
		// Columns are padded, so runs of white space count as one.
		if !strings.Contains(strings.Join(strings.Fields(stream), " "), text) {
			o.t.Errorf("want %q in:\n%s", text, stream)
		}
	}
	return o
}

// inFolder moves the test to a new folder that holds the files.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		save(t, name, text)
	}
}

func save(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

const testNodeToken = "a-token-for-the-test-node"

// startControl serves a real control plane, and points the commands at it. It
// returns a client with a node's token.
func startControl(t *testing.T) *wire.Client {
	data := t.TempDir()
	service, err := control.Open(t.Context(), control.Options{Data: data, Settled: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(api.New(service, api.Options{Node: sampleNode{}, NodeToken: testNodeToken}))
	t.Cleanup(func() {
		server.Close()
		if err := service.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Setenv("BULKHEAD_ADMIN", server.Listener.Addr().String())
	t.Setenv("BULKHEAD_DATA", data)
	t.Setenv("BULKHEAD_TOKEN", "")
	client, err := wire.NewClient(server.URL, testNodeToken)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// startFeedReader acts as a node that takes every tenant but one named "cursed".
func startFeedReader(t *testing.T, client *wire.Client) {
	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		if err := readFeed(t.Context(), client); t.Context().Err() == nil {
			t.Errorf("the node stopped: %v", err)
		}
	})
}

func readFeed(ctx context.Context, client *wire.Client) error {
	for report := (wire.Report{}); ; report.Failures = nil {
		feed, err := client.Feed(ctx, wire.FeedRequest{Log: report.Log, After: report.Applied, Wait: time.Minute})
		if err != nil {
			return err
		}
		report.Log, report.Applied = feed.Log, feed.Next
		for _, entry := range feed.Entries {
			if entry.Name == "cursed" {
				report.Failures = append(report.Failures, wire.Failure{TenantRelease: wire.TenantRelease{Name: entry.Name, Release: entry.Release}, Kind: wire.FailedTasting, Reason: "the taster died"})
			}
		}
		if err := client.Report(ctx, "edge-1", report); err != nil {
			return err
		}
	}
}

// sampleNode is the node's side of the API, for a node that serves shop.localhost.
type sampleNode struct{}

func (sampleNode) Ready() bool { return true }

func (sampleNode) Describe() wire.Node {
	return wire.Node{Name: "edge-1", Ready: true, Workers: 8, ShardSize: 2, Processes: []wire.Process{
		{Role: "worker", Index: 3, PID: 4242, State: "running", Restarts: 1},
	}}
}

func (sampleNode) Where(host string) (wire.Placement, bool) {
	return wire.Placement{Tenant: "shop", Layers: []wire.Layer{{Node: "edge-1", Workers: []int{3, 5}}}}, host == "shop.localhost"
}

func (sampleNode) Incidents() []wire.Incident { return nil }

func (sampleNode) Holds(string) bool { return false }

func (sampleNode) RecentErrors(string) []wire.EdgeError {
	return []wire.EdgeError{{Time: time.Now(), Method: "GET", Path: "/\x1b[2J", Status: 502, Cause: "connection_refused"}}
}
