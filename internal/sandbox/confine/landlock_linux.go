package confine

import (
	"fmt"

	"github.com/landlock-lsm/go-landlock/landlock"
	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// The versions of Landlock that brought each kind of restriction beyond files.
const (
	landlockTCP    = 4
	landlockScopes = 6
	landlockUDP    = 10
)

// denyAccess has Landlock refuse all that this kernel's version of it knows.
func denyAccess() sandbox.Defence {
	version, err := kernel.LandlockGetABIVersion()
	if err != nil {
		return report("landlock", "", fmt.Errorf("the kernel does not offer it (%w); it needs Linux 5.13, with landlock among its security modules", err))
	}
	detail := fmt.Sprintf("version %d: no files", version)
	if version >= landlockTCP {
		detail += ", TCP"
	}
	if version >= landlockUDP {
		detail += ", UDP"
	}
	if version >= landlockScopes && scopesWork() {
		detail += ", abstract sockets or signals to others"
	}
	return report("landlock", detail, landlock.V11.BestEffort().Restrict())
}

// scopesWork reports whether the kernel has the fix that lets a scoped process signal its
// own threads, as Go must. Without it, the library leaves scopes out.
func scopesWork() bool {
	const signalsBetweenThreads = 1 << 1
	fixed, err := kernel.LandlockGetErrata()
	return err == nil && fixed&signalsBetweenThreads != 0
}
