package meter

// transcodeWeight is how many bytes of traffic cost as much as compressing one. It explains
// four times what Brotli takes for the hardest text, so that a slow machine convicts no one.
const transcodeWeight = 16

// Transcode counts the compression of this many bytes, as the traffic that it is worth.
func Transcode(bytes int) { traffic.Add(uint64(bytes) * transcodeWeight) }
