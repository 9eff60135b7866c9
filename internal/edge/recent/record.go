package recent

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A record is its numbers and then six texts, on a line each. Releases share the board during
// an upgrade, and an earlier one takes no other count of lines. So all that it does not know
// follows the numbers, after tabs: the tenant's life, the phases, and further texts.
const numbers = "%d %d %d %g %g"

// maxID is the longest that a trusted proxy may give. An id is never cut to make room.
const maxID = 128

func ownLines(e *wire.EdgeError) []*string {
	return []*string{&e.RequestID, &e.Method, &e.Cause, &e.Origin, &e.Detail, &e.Path}
}

func afterTabs(e *wire.EdgeError) []*string {
	return []*string{&e.Culprit, &e.Host, &e.ClientIP, &e.TraceID, &e.Cache, &e.WAF, &e.WAFRule}
}

// encode cuts the longest texts to one length, at which all fit.
func encode(e wire.EdgeError) []byte {
	record := fmt.Appendf(make([]byte, 0, board.MaxErrorSize), numbers+"\t%d\t", e.Time.UnixMicro(), e.Status, e.Attempts, e.ConnectMS, e.TotalMS, e.Life)
	for _, ms := range e.Phases.All() {
		if *ms > 0 {
			record = strconv.AppendInt(record, int64(*ms*1000+0.5), 10)
		}
		record = append(record, ',')
	}
	e.RequestID = e.RequestID[:min(len(e.RequestID), maxID)]
	tabbed, lines := afterTabs(&e), ownLines(&e)
	for limit := board.MaxErrorSize; limit > 0; limit = limit * 7 / 8 {
		size := len(record) + 1 + len(e.RequestID)
		for _, texts := range [][]*string{tabbed, lines[1:]} {
			for _, text := range texts {
				*text = (*text)[:min(len(*text), limit)]
				size += 1 + len(*text)
			}
		}
		if size <= board.MaxErrorSize {
			break
		}
	}
	return appendTexts(appendTexts(record, '\t', tabbed), '\n', lines)
}

func appendTexts(record []byte, separator byte, texts []*string) []byte {
	for _, text := range texts {
		record = append(append(record, separator), strings.ReplaceAll(strings.ReplaceAll(*text, "\n", " "), "\t", " ")...)
	}
	return record
}

func decode(record string) (e wire.EdgeError, ok bool) {
	lines := strings.Split(record, "\n")
	var micros int64
	if _, err := fmt.Sscanf(lines[0], numbers, &micros, &e.Status, &e.Attempts, &e.ConnectMS, &e.TotalMS); err != nil || len(lines) != 7 {
		return e, false
	}
	e.Time = time.UnixMicro(micros).UTC()
	fill(ownLines(&e), lines[1:])
	if parts := strings.Split(lines[0], "\t"); len(parts) > 3 {
		e.Life, _ = strconv.ParseUint(parts[1], 10, 64)
		times := parts[2]
		for _, ms := range e.Phases.All() {
			var text string
			text, times, _ = strings.Cut(times, ",")
			micros, _ := strconv.ParseInt(text, 10, 64) // zero is left out
			*ms = float64(micros) / 1000
		}
		fill(afterTabs(&e), parts[3:])
	}
	return e, true
}

func fill(texts []*string, values []string) {
	for i := range min(len(texts), len(values)) {
		*texts[i] = values[i]
	}
}
