//go:build !amd64 && !arm64

package confine

import "errors"

func filterCalls(int) error { return errors.New("the filter is for amd64 and arm64 only") }
