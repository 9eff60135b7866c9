package wire

import (
	"testing"
	"time"
)

var momentNow = time.Date(2025, 10, 29, 16, 0, 0, 0, time.UTC)

func TestParseMoment(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"2025-10-29T15:40:00Z":           "15:40:00.999",
		"2025-10-29t15:40:00.000z":       "15:40:00.000",
		"2025-10-29T15:40:00.123456789Z": "15:40:00.123",
		"2025-10-29T17:40:00+02:00":      "15:40:00.999",
		"2025-10-29 17:40:00 +0200":      "15:40:00.999",
		"2025-10-29T16:40:00":            "15:40:00.999",
		"2025-10-29 16:40":               "15:40:00.000",
		"2025-10-29":                     "23:00:00.000",
		"1761752400":                     "15:40:00.999",
		"20m":                            "15:40:00.000",
		"20m ago":                        "15:40:00.000",
		"":                               "", "0": "", "3": "", "noon": "", "2025-13-01": "",
	} {
		_, last, err := ParseMoment(text, momentNow, time.FixedZone("", 3600))
		if got := last.UTC().Format("15:04:05.000"); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s (%v), want %q", text, got, err, want)
		}
	}
}

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"2025-10-29T15:40:00.5+02:00", "10m", "@1761752400"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, last, err := ParseMoment(text, momentNow, time.UTC)
		if span := last.Sub(first); err == nil && (span < 0 || span >= time.Second) {
			t.Errorf("%q spans %v", text, span)
		}
	})
}
