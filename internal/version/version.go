// Package version says which build this is, from what the Go toolchain recorded in it.
// So every way of building gives the same answer, and none needs a linker flag.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

// Build describes the binary.
type Build struct {
	// Version is a tag, a pseudo-version, or "(devel)" for a build that knew of no repository.
	Version string `json:"version"`
	// Commit is empty after `go install` of a tag, and has 12 digits after that of any other commit.
	Commit string `json:"commit,omitempty"`
	// Modified says that the checkout had changes.
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// This returns the running build.
var This = sync.OnceValue(func() Build {
	info, _ := debug.ReadBuildInfo()
	return describe(cmp.Or(info, new(debug.BuildInfo)))
})

var pseudoVersion = lazy.Regexp(`[-.]\d{14}-([0-9a-f]{12})$`)

func describe(info *debug.BuildInfo) Build {
	build := Build{Version: cmp.Or(info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	build.Modified = strings.HasSuffix(build.Version, "+dirty")
	if found := pseudoVersion().FindStringSubmatch(build.Version); found != nil {
		build.Commit = found[1]
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value
		}
	}
	return build
}
