package sandbox

import "encoding/binary"

// A message is a frame: four bytes for its size, little-endian, and its fields in order.
// A number is a signed varint. Text and lists begin with their length.

const frameHead = 4

func frame(dst []byte, fields func([]byte) []byte) []byte {
	mark := len(dst)
	dst = fields(append(dst, 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(dst[mark:], uint32(len(dst)-mark-frameHead))
	return dst
}

// Append appends the message's frame.
func (h *Hello) Append(dst []byte) []byte {
	return frame(dst, func(dst []byte) []byte {
		return appendList(dst, h.Defences, func(dst []byte, d Defence) []byte {
			return appendText(appendFlag(appendText(dst, d.Name), d.InForce), d.Detail)
		})
	})
}

// Append appends the message's frame.
func (o *Order) Append(dst []byte) []byte {
	return frame(dst, func(dst []byte) []byte {
		dst = appendNumber(appendNumber(appendNumber(dst, o.Verb), o.Slot), o.Timeout)
		switch o.Verb {
		case SetData:
			return appendData(dst, o.Data)
		case Compile:
			return appendScript(dst, o.Script)
		case Run:
			return appendEvent(dst, o.Event)
		default:
			return dst
		}
	})
}

// Append appends the message's frame.
func (r *Result) Append(dst []byte) []byte {
	return frame(dst, func(dst []byte) []byte {
		dst = appendList(appendNumber(dst, r.Spent), r.Logs, func(dst []byte, l Log) []byte {
			return appendText(appendNumber(dst, l.Level), l.Text)
		})
		if dst = appendFlag(dst, r.Failure != nil); r.Failure != nil {
			f := r.Failure
			return appendNumber(appendNumber(appendText(appendNumber(dst, f.Cause), f.Message), f.Line), f.Column)
		}
		if dst = appendFlag(dst, r.Event != nil); r.Event != nil {
			dst = appendEvent(dst, r.Event)
		}
		return dst
	})
}

func appendScript(dst []byte, s *Script) []byte { return appendText(appendText(dst, s.Name), s.Source) }

func appendData(dst []byte, d *Data) []byte {
	return appendList(appendList(dst, d.KV, appendPair), d.Secrets, appendPair)
}

func appendEvent(dst []byte, e *Event) []byte {
	dst = appendText(appendText(appendText(appendNumber(dst, e.Hook), e.Method), e.URI), e.Query)
	dst = appendList(appendList(dst, e.Headers, appendPair), e.ResponseHeaders, appendPair)
	dst = appendList(appendNumber(dst, e.Status), e.Cookies, appendText)
	dst = appendNumber(appendText(appendFlag(dst, e.HasBody), e.Body), e.Origin)
	dst = appendList(dst, e.Origins, func(dst []byte, o Origin) []byte {
		return appendText(appendNumber(appendNumber(appendNumber(dst, o.ID), o.Weight), o.Priority), o.Name)
	})
	return appendList(dst, e.Context, appendPair)
}

func appendPair(dst []byte, p Pair) []byte { return appendText(appendText(dst, p.Name), p.Value) }

func appendList[T any](dst []byte, list []T, item func([]byte, T) []byte) []byte {
	dst = appendNumber(dst, len(list))
	for _, each := range list {
		dst = item(dst, each)
	}
	return dst
}

func appendText(dst []byte, text string) []byte { return append(appendNumber(dst, len(text)), text...) }

func appendFlag(dst []byte, set bool) []byte {
	if set {
		return appendNumber(dst, 1)
	}
	return appendNumber(dst, 0)
}

func appendNumber[T ~int | ~int64 | ~uint8](dst []byte, n T) []byte {
	return binary.AppendVarint(dst, int64(n))
}
