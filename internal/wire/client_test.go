package wire

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestBaseURL(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:8070":                  "http://127.0.0.1:8070",
		"[::1]:8070":                      "http://[::1]:8070",
		":8070":                           "http://localhost:8070",
		"0.0.0.0:8070":                    "http://localhost:8070",
		"https://admin.example.com/edge/": "https://admin.example.com/edge",
		"":                                "",
		"ftp://admin.example.com":         "",
		"http://me:secret@example.com":    "",
		"example.com:port":                "",
	} {
		if got, err := baseURL(address); got != want || (err != nil) != (want == "") {
			t.Errorf("baseURL(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestClientErrors(t *testing.T) {
	cases := map[string]struct {
		status     int
		body, want string
		problem    bool
	}{
		"problem":      {409, `{"detail": "the host is taken; pick another"}`, "the host is taken; pick another", true},
		"token":        {401, `{"detail": "no"}`, "did not accept the token", true},
		"other server": {404, "<html>\n</html>", "answered 404 Not Found", false},
		"other page":   {200, "<html>\n</html>", "is not the API's", false},
		"redirect":     {301, "", "answered 301", false},
		"newer feed":   {200, `{"format": 99}`, "format 99", false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if got := r.Header.Get("Authorization"); got != "Bearer secret" {
					t.Errorf("Authorization is %q", got)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			client, err := NewClient(server.URL, "secret\r\n")
			if err != nil {
				t.Fatal(err)
			}
			_, err = client.Feed(t.Context(), FeedRequest{})
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") || IsStatus(err, c.status) != c.problem {
				t.Errorf("got %v, want one line with %q", err, c.want)
			}
		})
	}
}

func TestClientAfterTheServerHasGone(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	client, err := NewClient(server.URL, "secret")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Status(t.Context()); err == nil || !strings.Contains(err.Error(), "check that Bulkhead is running") {
		t.Errorf("got %v", err)
	}
}

func TestADirectClientUsesNoProxy(t *testing.T) {
	client, err := NewClient("admin.test:8070", "token")
	if err != nil {
		t.Fatal(err)
	}
	if client.Direct().http.Transport.(*http.Transport).Proxy != nil {
		t.Error("the feed's private keys would go through the environment's proxy")
	}
}
