package wire

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"testing"
)

// The files in testdata are what earlier releases send. They are never edited: a
// new format gets a new file.

func goldenFile(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func goldenClient(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL, "token")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// requireKept fails where got, which is JSON, lacks or has changed anything in golden.
func requireKept(t *testing.T, golden, got []byte) {
	t.Helper()
	var want, have any
	if json.Unmarshal(golden, &want) != nil || json.Unmarshal(got, &have) != nil || !keeps(want, have) {
		t.Errorf("got %s\nwant all of %s", got, golden)
	}
}

func keeps(want, have any) bool {
	switch want := want.(type) {
	case map[string]any:
		have, _ := have.(map[string]any)
		for key := range want {
			if !keeps(want[key], have[key]) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		for i := range want {
			if len(have) != len(want) || !keeps(want[i], have[i]) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(want, have)
}

func TestEveryFeedFormatIsRead(t *testing.T) {
	pages := []struct {
		file string
		next uint64
	}{{"feed-1.json", 5}, {"feed-2.json", 7}}
	if len(pages) != FeedFormat {
		t.Errorf("format %d has no golden file; add one", FeedFormat)
	}
	for _, page := range pages {
		golden := goldenFile(t, page.file)
		client := goldenClient(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(golden) })
		feed, err := client.Feed(t.Context(), FeedRequest{})
		if err != nil {
			t.Fatalf("%s: %v", page.file, err)
		}
		again, _ := json.Marshal(feed)
		requireKept(t, golden, again)
		shop, err := feed.Documents().Of(&feed.Entries[0])
		if err != nil || shop.Domains[0].Host != "shop.test" || len(shop.Origins) != 1 {
			t.Errorf("%s: the tenant is %+v, %v", page.file, shop, err)
		}
		for _, entry := range feed.Entries {
			if entry.Deletes() != (entry.Name == "gone") {
				t.Errorf("%s: %s is taken wrongly for a deletion, or for none", page.file, entry.Name)
			}
		}
		if feed.Next != page.next {
			t.Errorf("%s: the next position is %d, want %d", page.file, feed.Next, page.next)
		}
	}
}

func TestTheGoldenReportIsReadAndSent(t *testing.T) {
	golden, sent := goldenFile(t, "report-2.json"), make(chan []byte, 1)
	var report Report
	if err := json.Unmarshal(golden, &report); err != nil {
		t.Fatal(err)
	}
	client := goldenClient(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- body
		w.WriteHeader(http.StatusNoContent)
	})
	if err := client.Report(t.Context(), "n1", report); err != nil {
		t.Fatal(err)
	}
	requireKept(t, golden, <-sent)
}

func TestTheGoldenDataMessagesAreReadAndSent(t *testing.T) {
	golden := goldenFile(t, "data-1.json")
	var messages struct {
		Request NoticeRequest `json:"request"`
		Notices Notices       `json:"notices"`
		Report  Report        `json:"report"`
	}
	if err := json.Unmarshal(golden, &messages); err != nil {
		t.Fatal(err)
	}
	again, _ := json.Marshal(messages)
	requireKept(t, golden, again)
	if target, state := messages.Notices.Data.Targets[0], messages.Report.Data[0]; target.Kind != Rules || state.Failures[0].Kind != FailedTasting {
		t.Errorf("the target is %+v, and the state %+v", target, state)
	}
}
