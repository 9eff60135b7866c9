package body

import "strings"

// Parts checks the number of parts and the size of their headers, and gives no fields.
// It shortens Text to the parts before a fault, or before a header that was cut.
func (p *Parser) Parts(boundary string) error {
	delimiter := "\n--" + boundary
	for at := 0; ; {
		if at > 0 || !strings.HasPrefix(p.Text, delimiter[1:]) {
			skipped := strings.Index(p.Text[at:], delimiter)
			if skipped < 0 {
				return nil
			}
			at += skipped + 1
		}
		rest := p.Text[at+len(delimiter)-1:]
		if strings.HasPrefix(rest, "--") { // the last, or a line of a part that only looks like it
			at++
			continue
		}
		length, err := headLength(rest)
		if p.Room -= PartWeight; p.Room < 0 {
			err = ErrTooMany
		}
		if err != nil || length < 0 && p.Cut {
			p.Text = p.Text[:at] + delimiter[1:] + "--"
			return err
		}
		if p.Step(max(length, 0)); length < 0 {
			return nil
		}
		at += len(delimiter) - 1 + length - 1 // the next may follow the blank line at once
	}
}

// headLength measures the rest of a delimiter's line and the header after it, up to the
// blank line and with it. The length is negative if the text ends first.
func headLength(text string) (int, error) {
	length, lines := 0, 0
	for line := range strings.Lines(text) {
		switch length += len(line); {
		case length > MaxHead:
			return 0, ErrLongHead
		case lines > 0 && (line == "\n" || line == "\r\n"):
			return length, nil
		case lines > MaxHeadLines:
			return 0, ErrLongHead
		}
		lines++
	}
	return -1, nil
}
