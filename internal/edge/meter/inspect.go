package meter

import "time"

// inspectionByte is the time of an inspection that counts as a byte of traffic. It explains
// twice that time, since the collector's part of the work is done outside it.
const inspectionByte = 10 * time.Nanosecond

// Inspect counts a finished piece of the managed rules' work, as the traffic that it is
// worth. Work that never ends a piece stays unexplained.
func Inspect(took time.Duration) { traffic.Add(uint64(max(took, 0) / inspectionByte)) }
