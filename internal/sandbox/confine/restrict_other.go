//go:build !linux

package confine

import (
	"errors"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func restrict() (defences []sandbox.Defence, _ error) {
	for _, name := range []string{"seccomp", "landlock", "limits", "privileges", "descriptors"} {
		defences = append(defences, report(name, "", errors.New("only on Linux")))
	}
	return defences, nil
}
