package api

import (
	"strings"
	"testing"
)

func TestABatchOfLogsIsCountedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	f := start(t)
	send := func(lines string, status int, part string) {
		f.call("POST /v1/feed/logs", `{"id": "a", "node": "edge", "tenants": [{"console": {"lines": [`+lines+`]}}]}`, status, part, asNode)
	}
	send(strings.Repeat("{},", maxLogValues)+"{}", 413, "JSON values")
	send(`{"text": "\\\"`+strings.Repeat(",", maxLogValues)+`"}`, 204, "")
}
