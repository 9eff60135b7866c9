package library

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"
)

// btoa takes text whose characters stand for bytes, and gives nil for any other.
func btoa(_ *Host, args []any) (any, error) {
	text := arg[string](args, 0)
	raw := make([]byte, 0, len(text))
	for _, r := range text {
		if r > 0xFF {
			return nil, nil
		}
		raw = append(raw, byte(r))
	}
	return base64.StdEncoding.EncodeToString(raw), nil
}

// atob gives a character for each byte, or nil. It needs no padding, and skips white space.
func atob(_ *Host, args []any) (any, error) {
	text := strings.Map(func(r rune) rune {
		if r <= ' ' && strings.ContainsRune(" \t\n\f\r", r) {
			return -1
		}
		return r
	}, arg[string](args, 0))
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(text, "=") {
		encoding = base64.StdEncoding
	}
	raw, err := encoding.DecodeString(text)
	if err != nil {
		return nil, nil
	}
	var characters strings.Builder
	characters.Grow(len(raw))
	for _, b := range raw {
		characters.WriteRune(rune(b))
	}
	return characters.String(), nil
}

func encodeText(_ *Host, args []any) (any, error) { return bytesArg(args, 0), nil }

// decodeText takes bytes, and whether it is an error that they are not UTF-8.
func decodeText(_ *Host, args []any) (any, error) {
	raw := arg[[]byte](args, 0)
	if arg[bool](args, 1) && !utf8.Valid(raw) {
		return nil, errors.New("the bytes are not valid UTF-8")
	}
	return textOf(raw)
}

// unfinished counts the bytes at the end that begin a character and do not complete it.
func unfinished(_ *Host, args []any) (any, error) {
	raw := arg[[]byte](args, 0)
	for n := min(len(raw), utf8.UTFMax-1); n > 0; n-- {
		if !utf8.FullRune(raw[len(raw)-n:]) {
			return float64(n), nil
		}
	}
	return 0.0, nil
}

// textOf decodes UTF-8 as browsers do, with one U+FFFD for each character that breaks off.
func textOf(raw []byte) (string, error) {
	if utf8.Valid(raw) {
		return string(raw), nil
	}
	var text strings.Builder
	for len(raw) > 0 {
		r, n := utf8.DecodeRune(raw)
		for n < len(raw) && !utf8.FullRune(raw[:n+1]) {
			n++
		}
		raw = raw[n:]
		if text.WriteRune(r); text.Len() > maxBytes {
			return "", tooMuch(maxBytes)
		}
	}
	return text.String(), nil
}
