package contract

import (
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Masked stands for a secret.
const Masked = "[secret]"

// leastPart is the shortest start of a secret that Mask hides at the end of a text.
const leastPart = 6

// Mask hides the secrets in a script's words: as they are, as they are in a JSON string,
// and where the text was cut off in one. It guards against slips. A script that encodes a
// secret can still log it.
func Mask(text string, secrets []sandbox.Pair) string {
	var hidden []bool
	hide := func(from, to int) {
		if hidden == nil {
			hidden = make([]bool, len(text))
		}
		for i := to - 1; i >= from; i-- {
			hidden[i] = true
		}
	}
	for _, secret := range secrets {
		value := strings.TrimSpace(secret.Value)
		find(text, value, hide)
		if value = sandbox.Cut(value, len(text)); strings.ContainsAny(value, "\"\\\r\n\t") {
			quoted := strconv.Quote(value)
			find(text, quoted[1:len(quoted)-1], hide)
		}
	}
	if hidden == nil {
		return text
	}
	var masked strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			masked.WriteString(Masked)
		}
	}
	return masked.String()
}

// find reports where a secret is in text, or starts and is cut off by its end.
func find(text, secret string, found func(from, to int)) {
	if secret == "" {
		return
	}
	start, whole := secret[:min(len(secret), leastPart)], strings.TrimRight(text, ".…")
	for at := 0; ; {
		next := strings.Index(text[at:], start)
		if next < 0 {
			return
		}
		switch at += next; {
		case strings.HasPrefix(text[at:], secret):
			found(at, at+len(secret))
		case at < len(whole) && strings.HasPrefix(secret, whole[at:]):
			found(at, len(whole))
		}
		at++
	}
}
