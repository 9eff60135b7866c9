package trace

import (
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file writes OTLP's messages field by field. Its generated code would be
// initialised in every process, so only the tests have it, and read with it.

const (
	// scope names the instrumentation.
	scope = "bulkhead"
	// maxText is the most bytes that are taken of any text.
	maxText = 1024
)

// The numbers of fields, each named after its message.
const (
	requestResourceSpans   = 1
	responsePartialSuccess = 1
	partialSuccessRejected = 1

	resourceSpansResource, resourceSpansScopeSpans = 1, 2
	scopeSpansScope, scopeSpansSpans               = 1, 2
	resourceAttributes, scopeName                  = 1, 1

	spanTrace, spanID, spanParent, spanName, spanKind         = 1, 2, 4, 5, 6
	spanStart, spanEnd, spanAttributes, spanStatus, spanFlags = 7, 8, 9, 15, 16
	statusCode                                                = 3

	pairKey, pairValue                 = 1, 2
	valueString, valueInt, valueDouble = 1, 3, 4
)

// Values of fields.
const (
	kindServer  = 2
	statusError = 2
	// These two flags say that it is known whether the parent is remote, and that it is.
	remoteKnown, remote = 0x100, 0x200
)

// fields is a message that is being written.
type fields []byte

func (f fields) bytes(number protowire.Number, value []byte) fields {
	return protowire.AppendBytes(protowire.AppendTag(f, number, protowire.BytesType), value)
}

// text mends what is not UTF-8, for which a collector would refuse every tenant's spans in the batch.
func (f fields) text(number protowire.Number, value string) fields {
	value = strings.ToValidUTF8(value[:min(len(value), maxText)], "?")
	return protowire.AppendString(protowire.AppendTag(f, number, protowire.BytesType), value)
}

func (f fields) varint(number protowire.Number, value uint64) fields {
	return protowire.AppendVarint(protowire.AppendTag(f, number, protowire.VarintType), value)
}

func (f fields) fixed32(number protowire.Number, value uint32) fields {
	return protowire.AppendFixed32(protowire.AppendTag(f, number, protowire.Fixed32Type), value)
}

func (f fields) fixed64(number protowire.Number, value uint64) fields {
	return protowire.AppendFixed64(protowire.AppendTag(f, number, protowire.Fixed64Type), value)
}

func (f fields) attribute(number protowire.Number, attr slog.Attr) fields {
	value, pair := make(fields, 0, 256), make(fields, 0, 256)
	switch attr.Value.Kind() {
	case slog.KindInt64:
		value = value.varint(valueInt, uint64(attr.Value.Int64()))
	case slog.KindFloat64:
		value = value.fixed64(valueDouble, math.Float64bits(attr.Value.Float64()))
	default:
		if attr.Value.String() == "" {
			return f
		}
		value = value.text(valueString, attr.Value.String())
	}
	return f.bytes(number, pair.text(pairKey, attr.Key).bytes(pairValue, value))
}

// encode returns the span as a field of ScopeSpans, so that spans can be put end to end.
func (s *Span) encode() []byte {
	span, flags := make(fields, 0, 2048), uint32(s.Flags)|remoteKnown
	span = span.bytes(spanTrace, s.Trace[:]).bytes(spanID, s.Span[:])
	if s.Continued() {
		span, flags = span.bytes(spanParent, s.Parent[:]), flags|remote
	}
	span = span.text(spanName, s.Name).varint(spanKind, kindServer).fixed32(spanFlags, flags).
		fixed64(spanStart, uint64(s.Start.UnixNano())).fixed64(spanEnd, uint64(s.Start.Add(s.Took).UnixNano()))
	for _, attr := range s.Attributes {
		span = span.attribute(spanAttributes, attr)
	}
	if s.Failed {
		span = span.bytes(spanStatus, fields{}.varint(statusCode, statusError))
	}
	return fields{}.bytes(scopeSpansSpans, span)
}

func encodeResource(attributes map[string]string) (resource fields) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		resource = resource.attribute(resourceAttributes, slog.String(key, attributes[key]))
	}
	return resource
}

// encodeRequest returns an ExportTraceServiceRequest.
func encodeRequest(resource, spans []byte) []byte {
	scoped := append(fields{}.bytes(scopeSpansScope, fields{}.text(scopeName, scope)), spans...)
	return fields{}.bytes(requestResourceSpans, fields{}.bytes(resourceSpansResource, resource).bytes(resourceSpansScopeSpans, scoped))
}

// rejectedSpans reads an ExportTraceServiceResponse. One that is damaged rejects none.
func rejectedSpans(response []byte) uint64 {
	partial, _ := protowire.ConsumeBytes(from(response, responsePartialSuccess, protowire.BytesType))
	rejected, _ := protowire.ConsumeVarint(from(partial, partialSuccessRejected, protowire.VarintType))
	return rejected
}

// from returns a message from the value of a field onwards, or nil.
func from(message []byte, number protowire.Number, kind protowire.Type) []byte {
	for {
		foundNumber, foundKind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if foundNumber == number && foundKind == kind {
			return message[protowire.SizeTag(number):]
		}
		message = message[length:]
	}
}
