package console

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/review"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// shownDifference is the most lines of a difference that a page draws.
const shownDifference = 2000

// difference is what the template of that name draws.
type difference struct {
	Lines []differenceLine
	// Added and Removed count all such lines, and Cut those of any kind that are not shown.
	Added, Removed, Cut int
}

type differenceLine struct {
	// Sign is "+", "-" or " ", or "@" for a gap. Number is the line's place in the newer text.
	Sign, Text string
	Number     int
}

// weigh calls work, whose cost follows a text and some documents, in turn if they are large.
func (v *visit) weigh(text string, documents []*tenant.Document, work func() error) error {
	encoded, _ := json.Marshal(documents) // They came as JSON.
	return v.console.texts.Read(v.ctx, v.who, len(text)+len(encoded), work)
}

// difference is differenceOf, in turn.
func (v *visit) difference(before, after *tenant.Document) (d *difference, err error) {
	d = new(difference) // The editor is drawn after an error too.
	err = v.weigh("", []*tenant.Document{before, after}, func() (err error) {
		d, err = differenceOf(before, after)
		return err
	})
	return d, err
}

// differenceOf compares two redacted documents. Either may be nil.
func differenceOf(before, after *tenant.Document) (*difference, error) {
	unified, err := review.Difference("before", before, "after", after)
	_, hunks, found := strings.Cut(unified, "\n@@")
	d := new(difference)
	if !found {
		return d, err
	}
	number := 0
	for text := range strings.Lines("@@" + hunks) {
		line := differenceLine{Sign: text[:1], Text: strings.TrimSuffix(text[1:], "\n")}
		switch line.Sign {
		case "@":
			_, _ = fmt.Sscanf(text[strings.IndexByte(text, '+'):], "+%d", &number) // Each hunk's head has it.
			if number <= 1 {
				continue
			}
		case "-":
			d.Removed++
		case "+":
			d.Added++
			fallthrough
		default:
			line.Number, number = number, number+1
		}
		if len(d.Lines) < shownDifference {
			d.Lines = append(d.Lines, line)
		} else {
			d.Cut++
		}
	}
	return d, nil
}
