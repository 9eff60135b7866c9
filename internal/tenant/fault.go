package tenant

// The values of Document.Fault.
const (
	CrashOnLoad    = "crash_on_load"
	HangOnLoad     = "hang_on_load"
	CrashOnRelease = "crash_on_release"
	CrashLater     = "crash_later"
)

// Faults lists them.
var Faults = []string{CrashOnLoad, HangOnLoad, CrashOnRelease, CrashLater}
