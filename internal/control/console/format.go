package console

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// formats are the functions of every template.
func formats() template.FuncMap {
	return template.FuncMap{
		"assetPath":    assetPath,
		"incidentPath": incidentPath,
		"incidentKind": incidentKind,
		"rolloutPath":  rolloutPath,
		"rolloutSteps": rolloutSteps,
		"incidentRows": incidentRows,
		"prose":        prose,
		"subjectPath":  subjectPath,

		"tenantPath": tenantPath,
		"number":     func(n any) string { return humanize.Commaf(math.Round(100*float(n)) / 100) },
		"short":      func(n any) string { return short(float(n)) },
		"percent":    func(share any) string { return percent(float(share)) },
		"bytes":      func(n any) string { return humanize.IBytes(uint64(float(n))) },
		"count":      func(n any, noun string) string { return count(int(float(n)), noun) },
		"duration":   duration,
		"ago":        func(t time.Time) template.HTML { return timeElement(t, humanize.Time(t)) },
		"when":       func(t time.Time) template.HTML { return timeElement(t, t.UTC().Format("2 Jan 15:04:05 UTC")) },
		"clock":      func(t time.Time) template.HTML { return timeElement(t, t.UTC().Format("15:04:05.000")) },
		"sentence":   sentence,
		"join":       strings.Join,
	}
}

func tenantPath(name string) string { return documentPath(wire.TenantRef(name)) }

// float takes a number of any type.
func float(n any) float64 {
	value, _ := strconv.ParseFloat(fmt.Sprint(n), 64)
	return value
}

// figures writes a number to three significant figures, or as a whole number.
func figures(n float64) string {
	if math.Abs(n) >= 100 {
		return humanize.Commaf(math.Round(n))
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

// short writes 12,345 as 12.3k.
func short(n float64) string {
	for _, suffix := range []string{"", "k", "M", "G"} {
		if math.Abs(n) < 999.5 {
			return figures(n) + suffix
		}
		n /= 1000
	}
	return figures(n) + "T"
}

// percent writes a share of 1.
func percent(share float64) string { return figures(100*share) + "%" }

// seconds writes a duration that is given in seconds.
func seconds(n float64) string { return duration(time.Duration(n * float64(time.Second))) }

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d < time.Second:
		return figures(d.Seconds()*1000) + " ms"
	case d < 2*time.Minute:
		return figures(d.Seconds()) + " s"
	case d < 2*time.Hour:
		return figures(math.Round(d.Minutes())) + " min"
	case d < 48*time.Hour:
		return figures(math.Round(d.Hours())) + " h"
	}
	return figures(math.Round(d.Hours()/24)) + " days"
}

// count writes a number of things whose plural ends in s.
func count(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// sentence gives one of the API's messages a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// prose is text in which backticks mark code.
func prose(text string) template.HTML {
	return template.HTML(backticked().ReplaceAllString(template.HTMLEscapeString(text), "<code>$1</code>"))
}

var backticked = lazy.Regexp("`([^`]+)`")

func timeElement(t time.Time, text string) template.HTML {
	if t.IsZero() {
		return "never"
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%[1]s">%s</time>`, t.UTC().Format(time.RFC3339), template.HTMLEscapeString(text)))
}
