package version

import (
	"runtime/debug"
	"testing"
)

func TestEachWayOfBuilding(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct {
		recorded, revision string
		want               Build
	}{
		{"", "", Build{Version: "(devel)"}},
		{"v1.2.0", "", Build{Version: "v1.2.0"}},
		{"v1.2.0", commit, Build{Version: "v1.2.0", Commit: commit}},
		{"v1.2.0+dirty", commit, Build{Version: "v1.2.0+dirty", Commit: commit, Modified: true}},
		{"v0.0.0-20260102030405-0123456789ab", "", Build{Version: "v0.0.0-20260102030405-0123456789ab", Commit: commit[:12]}},
		{"v1.2.1-0.20260102030405-0123456789ab", "", Build{Version: "v1.2.1-0.20260102030405-0123456789ab", Commit: commit[:12]}},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.recorded}}
		if c.revision != "" {
			info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: c.revision}}
		}
		got := describe(info)
		if got.Go, got.Platform = "", ""; got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}
