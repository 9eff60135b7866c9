package wire

import (
	"testing"
	"time"
)

var momentNow = time.Date(2025, 10, 29, 16, 0, 0, 0, time.UTC)

func TestParseMoment(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"2025-10-29T15:40:00Z":           "15:40:00.000",
		"2025-10-29t15:40:00.000z":       "15:40:00.000",
		"2025-10-29T15:40:00.123456789Z": "15:40:00.123",
		"2025-10-29T17:40:00+02:00":      "15:40:00.000",
		"2025-10-29 17:40:00 +0200":      "15:40:00.000",
		"2025-10-29T16:40:00":            "15:40:00.000",
		"2025-10-29 16:40":               "15:40:00.000",
		"2025-10-29":                     "23:00:00.000",
		"1761752400":                     "15:40:00.000",
		"20m":                            "15:40:00.000",
		"20m ago":                        "15:40:00.000",
		"":                               "", "0": "", "3": "", "noon": "", "2025-13-01": "",
	} {
		at, err := ParseMoment(text, momentNow, time.FixedZone("", 3600))
		if got := at.UTC().Format("15:04:05.000"); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s (%v), want %q", text, got, err, want)
		}
	}
}

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"2025-10-29T15:40:00.5+02:00", "10m", "@1761752400"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, err := ParseMoment(text, momentNow, time.UTC)
		if at = at.UTC(); err != nil || at.Year() < 0 || at.Year() > 9999 {
			return
		}
		if again, err := ParseMoment(at.Format(MomentLayout), momentNow, time.UTC); err != nil || !again.Equal(at.Truncate(time.Millisecond)) {
			t.Errorf("%q is %v, which reads back as %v (%v)", text, at, again, err)
		}
	})
}
