package tenant

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is written as Go writes one: 30s, 1m30s.
type Duration time.Duration

// String leaves out trailing units that are zero: 1h, not 1h0m0s.
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes the duration as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses a bare number, whose unit would be a guess.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%s is not a duration; write a number and a unit (ms, s, m or h), such as 30s", Quote(string(text)))
	}
	*d = Duration(parsed)
	return nil
}

// Size is a number of bytes, written as 10MiB or 1048576.
type Size int64

// MaxSize is the largest Size.
const MaxSize Size = 1 << 50

// String uses the largest binary unit that keeps the size exact.
func (s Size) String() string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, unit = s/1024, larger
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// MarshalText writes the size as String does.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText refuses what people read in two ways: "10m", "1,5MB" and "1.000".
func (s *Size) UnmarshalText(text []byte) error {
	size := string(text)
	count, err := humanize.ParseBytes(size)
	switch {
	case err != nil || strings.Contains(size, ",") || strings.Trim(size, "0123456789") == ".":
		return fmt.Errorf("%s is not a size; write a number of bytes, or a number and a unit, such as 10MiB", Quote(size))
	case strings.ContainsAny(size[len(size)-1:], "kmgtKMGT"):
		return fmt.Errorf("the unit of %s could be binary or decimal; write it in full, such as MiB or MB", Quote(size))
	case count > uint64(MaxSize):
		return fmt.Errorf("the size %s is too large; use at most %s", Quote(size), MaxSize)
	}
	*s = Size(count)
	return nil
}

// UnmarshalJSON takes a number or a string.
func (s *Size) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return s.UnmarshalText(bytes.Trim(data, `"`))
}
