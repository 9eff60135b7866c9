package cli

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestPosture(t *testing.T) {
	node := startControl(t)
	inFolder(t, map[string]string{
		"t/a.yaml": "domains: a.test\norigins: http://127.0.0.1:9000\n",
		"t/b.yaml": "domains: b.test\norigins: http://127.0.0.1:9000\n",
	})
	startFeedReader(t, node)
	invoke(t, exitDone, "apply", "t")
	if err := node.Report(t.Context(), "edge-2", wire.Report{NodeInfo: wire.NodeInfo{Unfit: "full\x1b[2J"}}); err != nil {
		t.Fatal(err)
	}
	got := invoke(t, exitFailed, "posture", "--limit", "1").prints("single-zone FAIL 1 error", "old-drain pass", "`bulkhead drill zone-down --record`",
		"These are 1 of 2. For the next, add: --check no-probe --limit 1000 --after 'error,tenant/a,default'", "The goal zone is NOT met")
	if strings.Contains(got.out, "\x1b") || !strings.Contains(got.out, "node/edge-2") {
		t.Errorf("got %q", got.out)
	}
	invoke(t, exitFailed, "posture", "--check", "no-probe", "--after", "error,tenant/a,default", "--json").prints(`"subject": "tenant/b"`, `"errors": 2`)
	invoke(t, exitDone, "posture", "a", "--ignore", "no-probe,single-origin:a", "--ignore", "single-origin:c").
		prints("no-probe ignored", "The goal zone is met: 2 ignored.", "not the fleet").warns("single-origin:c matches no finding")
	invoke(t, exitUsage, "posture", "--ignore", "no-probes").warns(`--ignore: there is no check "no-probes"; did you mean "no-probe"?`)
	invoke(t, exitUsage, "posture", "--backup-age", "2").warns("--backup-age:")
}
