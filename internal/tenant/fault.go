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

// The values of Route.Fault.
const (
	Crash           = "crash"
	Hang            = "hang"
	Spin            = "spin"
	Leak            = "leak"
	CrashAfterIO    = "crash_after_io"
	HangAfterIO     = "hang_after_io"
	CrashInChild    = "crash_in_child"
	SpinInChild     = "spin_in_child"
	LeakUnaccounted = "leak_unaccounted"
	PanicInWAF      = "panic_in_waf"
)

// RouteFaults lists them.
var RouteFaults = []string{Crash, Hang, Spin, Leak, CrashAfterIO, HangAfterIO, CrashInChild, SpinInChild, LeakUnaccounted, PanicInWAF}
