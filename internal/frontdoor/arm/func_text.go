package arm

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

func textFunctions() map[string]function {
	change := func(f func(string) string) function {
		return function{takes: "s", mode: splices, run: func(c *call) *Value { return c.spliced(f(c.text(0))) }}
	}
	return map[string]function{
		"toLower":    change(strings.ToLower),
		"toUpper":    change(strings.ToUpper),
		"trim":       change(strings.TrimSpace),
		"startsWith": edge(strings.HasPrefix, func(parts []string) string { return parts[0] }),
		"endsWith":   edge(strings.HasSuffix, func(parts []string) string { return parts[len(parts)-1] }),
		"string":     {takes: "v", mode: splices, run: func(c *call) *Value { return c.spliced(display(c.args[0])) }},
		"format":     {takes: "s?v*", mode: splices, run: format},
		"join":       {takes: "as", mode: splices, run: join},
		"replace":    {takes: "sss", mode: splices, run: replace},
		"split":      {takes: "sq", mode: splices, run: split},
		"padLeft":    {takes: "si?s", run: padLeft},
		"substring":  {takes: "s?ii", run: substring},
	}
}

// display is a value as it reads when it is put into a string.
func display(v *Value) string {
	switch {
	case isTrue(v):
		return "True"
	case isFalse(v):
		return "False"
	case v.kind == Array, v.kind == Object:
		return compact(v)
	}
	return v.text
}

// edge makes startsWith or endsWith. The known part of an Unknown may settle them.
func edge(has func(text, part string) bool, known func(parts []string) string) function {
	return function{takes: "ss", mode: splices, run: func(c *call) *Value {
		text, part := strings.ToLower(c.text(0)), strings.ToLower(c.text(1))
		if c.args[0].kind == Unknown {
			text = strings.ToLower(known(knownParts(c.args[0])))
		}
		if c.args[1].kind == Unknown || c.args[0].kind == Unknown && len(text) < len(part) && has(part, text) {
			return c.blocked(c.name, c.args...)
		}
		return c.boolean(has(text, part))
	}}
}

var formatItem = lazy.Regexp(`\{\{|\}\}|\{(\d+) *(?:, *(-?\d+) *)?(?::([^{}]*))?\}|[{}]`)

func format(c *call) *Value {
	if c.args[0].kind == Unknown {
		return c.blocked(c.name, c.args...)
	}
	c.spend(len(c.text(0)) / itemsPerStep)
	var out strings.Builder
	for rest := c.text(0); ; {
		c.spend(1)
		at := formatItem().FindStringIndex(rest)
		if at == nil {
			return c.spliced(out.String() + rest)
		}
		item := formatOne(c, formatItem().FindStringSubmatch(rest[at[0]:at[1]]))
		if item.kind == Failed {
			return item
		}
		out.WriteString(rest[:at[0]] + item.text)
		if rest = rest[at[1]:]; out.Len() > maxValueSize {
			return c.tooLarge()
		}
	}
}

// formatOne renders what formatItem matched: {index,width:style} or a brace.
func formatOne(c *call, match []string) *Value {
	if match[0] == "{{" || match[0] == "}}" {
		return c.str(match[0][:1])
	}
	i, err := strconv.Atoi(match[1])
	if err != nil || i >= len(c.args)-1 {
		return c.fail("the format %s has a brace that stands for no argument; add the argument, or double the brace", c.args[0])
	}
	arg, width, style := c.args[i+1], match[2], match[3]
	if arg.kind == Unknown && width+style != "" {
		return c.blocked(c.name, c.str(match[0]), arg)
	}
	text := display(arg)
	if n, ok := arg.Int(); ok && arg.kind == Number && style != "" {
		if text, ok = formatNumber(n, style); !ok {
			return c.fail("the format %s has a style of number that is not understood; use D, F, G, N, X or zeros", c.args[0])
		}
	}
	columns, _ := strconv.ParseInt(width, 10, 32)
	if max(columns, -columns) > maxValueSize {
		return c.tooLarge()
	}
	if columns < 0 {
		return c.str(text + padding(text, " ", -columns))
	}
	return c.str(padding(text, " ", columns) + text)
}

func formatNumber(n int64, style string) (string, bool) {
	digits, sign := strconv.FormatInt(n, 10), ""
	if n < 0 {
		digits, sign = digits[1:], "-"
	}
	if strings.Trim(style, "0#") == "" {
		return sign + padding(digits, "0", int64(strings.Count(style, "0"))) + digits, true
	}
	precision, err := strconv.ParseUint(style[1:], 10, 8)
	if err != nil && len(style) > 1 {
		return "", false
	}
	decimals := ".00"
	if err == nil {
		decimals = strings.TrimSuffix("."+strings.Repeat("0", int(precision)), ".")
	}
	switch style[0] {
	case 'D', 'd', 'G', 'g':
	case 'x':
		digits, sign = strconv.FormatUint(uint64(n), 16), ""
	case 'X':
		digits, sign = strings.ToUpper(strconv.FormatUint(uint64(n), 16)), ""
	case 'F', 'f':
		return sign + digits + decimals, true
	case 'N', 'n':
		return humanize.Comma(n) + decimals, true
	default:
		return "", false
	}
	return sign + padding(digits, "0", int64(precision)) + digits, true
}

func padding(text, with string, width int64) string {
	return strings.Repeat(with, int(max(width, 0))-min(utf8.RuneCountInString(text), int(max(width, 0))))
}

func padLeft(c *call) *Value {
	with := " "
	if len(c.args) > 2 {
		with = c.text(2)
	}
	if utf8.RuneCountInString(with) != 1 {
		return c.fail("padLeft pads with %s; give it one character", c.args[2])
	}
	if c.int(1) > maxValueSize/int64(len(with)) {
		return c.tooLarge()
	}
	return c.str(padding(c.text(0), with, c.int(1)) + c.text(0))
}

func join(c *call) *Value {
	items := c.args[0].items
	if c.args[0].kind == Unknown {
		return c.blocked(c.name, c.args...)
	}
	if int64(len(items))*int64(len(c.text(1))) > maxValueSize {
		return c.tooLarge()
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = display(item)
	}
	return c.spliced(strings.Join(texts, c.text(1)))
}

// replace leaves marks alone: what they stand for is replaced once it is set.
func replace(c *call) *Value {
	text, old, with := c.text(0), c.text(1), c.text(2)
	switch {
	case c.args[1].kind == Unknown:
		return c.blocked(c.name, c.args...)
	case old == "":
		return c.fail("replace is told to replace the empty string; give it something to look for")
	case int64(strings.Count(text, old))*int64(len(with)) > maxValueSize:
		return c.tooLarge()
	}
	c.spend(strings.Count(text, old) / 32)
	if c.args[0].kind != Unknown {
		return c.spliced(strings.ReplaceAll(text, old, with))
	}
	var out strings.Builder
	marks := markPattern().FindAllString(text, -1)
	marks = append(marks, "") // after the last part
	for i, part := range knownParts(c.args[0]) {
		out.WriteString(strings.ReplaceAll(part, old, with) + marks[i])
	}
	return c.marked(out.String())
}

// slashless finds the placeholders that are sure to have no slash.
var slashless = lazy.Regexp(`^((uniqueString|guid)(-\w+)?|resourceGroup\.(name|location)|deployment\.name|subscription\.subscriptionId)$`)

func split(c *call) *Value {
	text := c.text(0)
	// Each mark is within one segment in an id too. Bicep splits names to make ids.
	bySegment := c.text(1) == "/" && (strings.HasPrefix(text, "/subscriptions/") ||
		!slices.ContainsFunc(c.args[0].needs, func(name string) bool { return !slashless().MatchString(name) }))
	if len(c.args[1].needs) > 0 || c.args[0].kind == Unknown && !bySegment {
		return c.blocked(c.name, c.args...)
	}
	delimiters := c.args[1:]
	if c.args[1].kind == Array {
		delimiters = c.args[1].items
	}
	c.spend(int(min(int64(len(text))*int64(c.args[1].size)/(nodeSize*bytesPerStep), maxSteps)))
	var items []*Value
	start := 0
	for at := 0; at < len(text); at++ {
		i := slices.IndexFunc(delimiters, func(d *Value) bool { return d.text != "" && strings.HasPrefix(text[at:], d.text) })
		if i >= 0 {
			items = append(items, c.spliced(text[start:at]))
			start = at + len(delimiters[i].text)
			at = start - 1
		}
	}
	return c.array(append(items, c.spliced(text[start:])))
}

func substring(c *call) *Value {
	runes := []rune(c.text(0))
	size, start := int64(len(runes)), int64(0)
	if len(c.args) > 1 {
		start = c.int(1)
	}
	length := size - start
	if len(c.args) > 2 {
		length = c.int(2)
	}
	if start < 0 || start > size || length < 0 || length > size-start {
		return c.fail("substring reaches outside %s; keep the start and length within it, or use take and skip", c.args[0])
	}
	return c.str(string(runes[start : start+length]))
}
