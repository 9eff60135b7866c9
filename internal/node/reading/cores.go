package reading

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
)

// Cores returns the processor time that this process and its children may use. Unlike
// GOMAXPROCS, it keeps a container's fraction of a core.
func Cores() float64 { return coresIn(os.DirFS("/"), float64(runtime.NumCPU())) }

// coresIn lowers cores to the least quota of the process's control group and those above it.
func coresIn(root fs.FS, cores float64) float64 {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, files := "sys/fs/cgroup", []string{"cpu.max"}
		if slices.Contains(strings.Split(controllers, ","), "cpu") {
			mount, files = "sys/fs/cgroup/cpu", []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		} else if controllers != "" {
			continue
		}
		for group = path.Join("/", group); ; group = path.Dir(group) {
			var text string
			for _, file := range files {
				content, _ := fs.ReadFile(root, path.Join(mount, group, file))
				text += string(content)
			}
			var quota, period float64
			if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && period > 0 {
				cores = min(cores, quota/period)
			}
			if group == "/" {
				break
			}
		}
	}
	return cores
}
