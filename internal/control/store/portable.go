package store

import (
	"database/sql"
	"database/sql/driver"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8, and URLs and file names can
// hold both. In either database such a byte is stored as the private-use character
// escapeBase plus its value, and so is each byte of a character in that range.
const (
	escapeBase = 0x10FE00
	// escapeLead begins every such character.
	escapeLead = "\xf4\x8f"
)

// portable returns arguments that both databases take, and take alike.
func portable(args []any) []any {
	converted := make([]any, len(args))
	for i, arg := range args {
		_, custom := arg.(driver.Valuer)
		switch value := reflect.ValueOf(arg); {
		case custom:
		case value.Kind() == reflect.String:
			arg = escape(value.String())
		case value.CanUint():
			arg = int64(min(value.Uint(), math.MaxInt64))
		case value.CanInt():
			arg = value.Int()
		}
		converted[i] = arg
	}
	return converted
}

func escape(text string) string {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 && !strings.Contains(text, escapeLead) {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size == 1 || r&^0xff == escapeBase {
			r, size = escapeBase+rune(text[0]), 1
		}
		escaped.WriteRune(r)
		text = text[size:]
	}
	return escaped.String()
}

func unescape(text string) string {
	if !strings.Contains(text, escapeLead) {
		return text
	}
	var plain []byte
	for _, r := range text {
		if r&^0xff == escapeBase {
			plain = append(plain, byte(r))
		} else {
			plain = utf8.AppendRune(plain, r)
		}
	}
	return string(plain)
}

// unescapeInto undoes escape in a variable that text has been scanned into.
func unescapeInto(target any) {
	switch variable := target.(type) {
	case *string:
		*variable = unescape(*variable)
	case *sql.NullString:
		variable.String = unescape(variable.String)
	}
}
