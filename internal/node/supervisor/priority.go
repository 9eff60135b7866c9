package supervisor

import (
	"fmt"
	"os"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/proc"
)

const growthNice = 5

// oomScores make a cell the kernel's first choice when memory runs out.
var oomScores = map[guard.Purpose]int{guard.Trial: 500, guard.Growth: 250, guard.Custody: 1000}

// lower gives every thread of a cell's process the priority of its purpose. Threads
// inherit it, but one that is being born just now may not: call again when there are more.
func lower(pid int, purpose guard.Purpose) error {
	// A sandbox may refuse this, and a process that has just ended does.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte(strconv.Itoa(oomScores[purpose])), 0)
	if purpose == guard.Trial {
		return nil
	}
	if purpose != guard.Growth {
		return proc.Lower(pid, proc.Lowest())
	}
	attr, err := proc.Below(growthNice)
	if err != nil {
		return err
	}
	return proc.Lower(pid, attr)
}
