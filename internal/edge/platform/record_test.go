package platform

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The file in testdata is what nodes have on their disks. It is never edited: a new format gets a new file.
func TestStoredRecordsAreRead(t *testing.T) {
	text, err := os.ReadFile("testdata/versions-1.json")
	testkit.Check(t, err)
	folder := Folder(t.TempDir())
	testkit.Check(t, os.WriteFile(folder.Join("versions.json"), text, 0o600))
	want := &Record{
		Serving:  Held{wire.DataRef{Version: 3, SHA256: "cc", Size: 30}, 10<<32 | 3},
		Previous: Held{wire.DataRef{Version: 2, SHA256: "bb", Size: 20}, 10<<32 | 2},
		Good:     Held{wire.DataRef{Version: 1, SHA256: "aa", Size: 10}, 10<<32 | 1},
		Trial:    1790000000000000001,
		Failures: []wire.DataFailure{{DataRef: wire.DataRef{Version: 4, SHA256: "dd", Size: 40}, Kind: wire.FailedTasting, Reason: "the taster stopped it"}},
	}
	if got := folder.Records()[wire.Reputation]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestStoredFilesKeepTheirNames(t *testing.T) {
	file, err := Identify(strings.NewReader("123456789"))
	testkit.Check(t, err)
	if got := filepath.ToSlash(FolderIn("data").Path(wire.Rules, file)); got != "data/node/data/rules-00000009e3069283" {
		t.Errorf("got %s", got)
	}
}
