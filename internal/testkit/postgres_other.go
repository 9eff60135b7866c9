//go:build !linux

package testkit

import "testing"

func sharedPostgres(t testing.TB) string {
	Lacks(t, "BULKHEAD_TEST_POSTGRES is not set")
	return ""
}
