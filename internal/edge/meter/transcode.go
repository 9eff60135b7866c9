package meter

// transcodeWeight is how many bytes of traffic cost as much as compressing one.
const transcodeWeight = 8

// Transcode counts the compression of this many bytes, as the traffic that it is worth.
func Transcode(bytes int) { traffic.Add(uint64(bytes) * transcodeWeight) }
