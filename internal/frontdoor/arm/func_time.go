package arm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

// Formats of times are .NET's.
const (
	basicTime    = "yyyyMMddTHHmmssZ"
	extendedTime = "yyyy-MM-ddTHH:mm:ssZ"
)

var (
	isoDuration = lazy.Regexp(`^(-)?P(?:(\d{1,4})Y)?(?:(\d{1,6})M)?(?:(\d{1,6})W)?(?:(\d{1,7})D)?(?:T(?:(\d{1,8})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?$`)
	timeField   = lazy.Regexp(`'[^']*'|"[^"]*"|\\.|y+|M+|d+|H+|h+|m+|s+|f+|t+|z+|K`)
)

func timeFunctions() map[string]function {
	return map[string]function{
		"utcNow": {takes: "?s", run: func(c *call) *Value {
			now := c.placeholder(&stem{name: c.name, about: "the time of deployment, such as 2030-01-31T12:00:00Z", isText: true})
			if now.kind == Unknown {
				return now
			}
			return withTime(c, now, func(t time.Time, _ string) *Value { return formatTime(c, t, cmp.Or(c.text(0), basicTime)) })
		}},
		"dateTimeAdd": {takes: "ss?s", run: func(c *call) *Value {
			return withTime(c, c.args[0], func(t time.Time, style string) *Value { return addTime(c, t, cmp.Or(c.text(2), style)) })
		}},
		"dateTimeToEpoch": {takes: "s", run: func(c *call) *Value {
			return withTime(c, c.args[0], func(t time.Time, _ string) *Value { return c.number(t.Unix()) })
		}},
		"dateTimeFromEpoch": {takes: "i", run: func(c *call) *Value { return formatTime(c, time.Unix(c.int(0), 0).UTC(), extendedTime) }},
	}
}

// withTime calls use with the time in v and the format that it is in.
func withTime(c *call, v *Value, use func(t time.Time, style string) *Value) *Value {
	for _, form := range [][2]string{
		{time.RFC3339, extendedTime}, {"20060102T150405Z", basicTime}, {"2006-01-02 15:04:05Z", "u"},
		{"2006-01-02T15:04:05", "s"}, {time.DateTime, "yyyy-MM-dd HH:mm:ss"}, {time.DateOnly, "yyyy-MM-dd"},
		{"1/2/2006 15:04:05", "G"}, {"1/2/2006", "d"},
	} {
		if t, err := time.Parse(form[0], v.text); err == nil {
			return use(t.UTC(), form[1])
		}
	}
	return c.fail("%s is no time; write it like 2030-01-31T12:00:00Z", v)
}

func addTime(c *call, t time.Time, style string) *Value {
	match := isoDuration().FindStringSubmatch(c.text(1))
	if match == nil {
		return c.fail("%s is no duration; write it like P1Y2M3DT4H", c.args[1])
	}
	part := func(i int) int {
		n, _ := strconv.Atoi(match[1] + match[i]) // 0 if it is left out
		return n
	}
	// A month after the 31st is the next month's last day.
	month := time.Date(t.Year()+part(2), t.Month()+time.Month(part(3)), 1, 0, 0, 0, 0, time.UTC)
	day := min(t.Day(), month.AddDate(0, 1, -1).Day()) + 7*part(4) + part(5)
	return formatTime(c, time.Date(month.Year(), month.Month(), day,
		t.Hour()+part(6), t.Minute()+part(7), t.Second()+part(8), t.Nanosecond(), time.UTC), style)
}

func formatTime(c *call, t time.Time, style string) *Value {
	c.spend(len(style))
	standard := map[string]string{
		"d": "MM/dd/yyyy", "D": "dddd, dd MMMM yyyy", "g": "MM/dd/yyyy HH:mm", "G": "MM/dd/yyyy HH:mm:ss",
		"o": "yyyy-MM-ddTHH:mm:ss.fffffffZ", "O": "yyyy-MM-ddTHH:mm:ss.fffffffZ", "s": "yyyy-MM-ddTHH:mm:ss",
		"r": "ddd, dd MMM yyyy HH:mm:ss 'GMT'", "R": "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
		"t": "HH:mm", "T": "HH:mm:ss", "u": "yyyy-MM-dd HH:mm:ssZ",
	}
	layouts := map[string]string{
		"yy": "06", "yyyy": "2006", "M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January",
		"d": "2", "dd": "02", "ddd": "Mon", "dddd": "Monday", "HH": "15", "h": "3", "hh": "03",
		"m": "4", "mm": "04", "s": "5", "ss": "05", "tt": "PM", "zz": "-07", "zzz": "-07:00", "K": "Z07:00",
	}
	return c.str(timeField().ReplaceAllStringFunc(cmp.Or(standard[style], style), func(field string) string {
		switch {
		case layouts[field] != "":
			return t.Format(layouts[field])
		case field == "H":
			return strconv.Itoa(t.Hour())
		case field[0] == 'f':
			return fmt.Sprintf("%09d", t.Nanosecond())[:min(len(field), 9)]
		case field[0] == '\\':
			return field[1:]
		}
		return strings.Trim(field, `'"`)
	}))
}
